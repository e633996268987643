"""Function forms of Tensor's in-place methods. Each returns its first argument."""

from jaxms.core.tensor import Tensor
from jaxms.core.variables.generator import Generator
from jaxms.ops import _arrays
from jaxms.typing import Scalar

__all__ = ["clamp_", "erfinv_", "normal_", "random_", "stop_gradient_"]


def clamp_(
    input: Tensor, min: Tensor | Scalar | None = None, max: Tensor | Scalar | None = None
) -> Tensor:
    """Limit each element to [min, max]."""
    return input.clamp_(min, max)


def erfinv_(input: Tensor) -> Tensor:
    """Apply the inverse error function."""
    return input.erfinv_()


def normal_(
    input: Tensor, mean: float = 0, std: float = 1, *, generator: Generator | None = None
) -> Tensor:
    """Fill with normal samples."""
    return input.normal_(mean, std, generator=generator)


def random_(
    input: Tensor,
    from_: int | Tensor = 0,
    to: int | Tensor | None = None,
    *,
    generator: Generator | None = None,
) -> Tensor:
    """Fill with uniform integers from [from_, to)."""
    return input.random_(from_, to, generator=generator)


def stop_gradient_(input: Tensor) -> Tensor:
    """Keep the gradient of later operations from flowing through `input`."""
    return input.assign_value(_arrays.stop_gradient(input))
