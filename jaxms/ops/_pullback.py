"""The shared step of the grad operators that differentiate their forward operator."""

from collections.abc import Callable

from jaxms import functional as F
from jaxms.core.tensor import Tensor
from jaxms.core.tensor.boundary import apply_operation
from jaxms.core.transforms.autodiff import vjp
from jaxms.ops._creation import zeros
from jaxms.ops._primitive import Primitive
from jaxms.typing import Shape


def pull_back(
    operator: Primitive, function: Callable[..., Tensor], cotangent: Tensor, *inputs: Tensor
) -> tuple[Tensor, ...]:
    """Return the gradients of `function` at `inputs`. Errors name `operator`."""
    output, pullback = vjp(function, *inputs)
    if output.size == cotangent.size == 1:
        cotangent = apply_operation(F.reshape, cotangent, output.shape)
    operator._validator.check_equal("the shape of the gradient", cotangent.shape, output.shape)
    return pullback(apply_operation(F.cast, cotangent, output.dtype))


def transpose_linear(
    operator: Primitive, function: Callable[[Tensor], Tensor], cotangent: Tensor, shape: Shape
) -> Tensor:
    """Return the gradient of a linear `function` whose input has `shape`, in the same dtype."""
    is_float = cotangent.is_floating_point() or cotangent.is_complex()
    x = zeros(shape, cotangent.dtype if is_float else "float64")
    return pull_back(operator, function, cotangent, x)[0].to(cotangent.dtype)
