"""Operators that pass their inputs through, and call Python in the backward pass."""

from collections.abc import Callable

from jaxms.core.tensor import Tensor
from jaxms.core.transforms.gradient_hooks import (
    Gradients,
    intercept_gradients,
    replace_or_keep,
    require_python_backward,
)
from jaxms.ops._primitive import Primitive
from jaxms.typing import PyTree

__all__ = ["HookBackward", "InsertGradientOf"]


class HookBackward(Primitive):
    """Returns its inputs. `hook_fn` gets a tuple of their gradients, and may return new ones."""

    def __init__(self, hook_fn: Callable[[Gradients], PyTree], cell_id: str = "") -> None:
        if not callable(hook_fn):
            raise self._validator.make_error(TypeError, "hook_fn", "callable", hook_fn)
        self._validator.check_supported("cell_id", cell_id, "")
        self.hook_fn = hook_fn

    def __call__(self, *inputs: Tensor) -> Tensor | tuple[Tensor, ...]:
        require_python_backward()
        outputs = intercept_gradients(inputs, lambda g: replace_or_keep(g, self.hook_fn(g)))
        return outputs[0] if len(outputs) == 1 else outputs


class InsertGradientOf(Primitive):
    """Returns its input, whose gradient becomes `f(gradient)`.

    Example:
        >>> clip_gradient = ms.ops.InsertGradientOf(lambda gradient: gradient.clip(-1, 1))
        >>> float(ms.grad(lambda x: 5 * clip_gradient(x))(ms.Tensor(2.0)))
        1.0
    """

    def __init__(self, f: Callable[[PyTree], PyTree]) -> None:
        self.f = f

    def __call__(self, input: PyTree) -> PyTree:
        return intercept_gradients([input], lambda gradients: (self.f(gradients[0]),))[0]
