"""Cumulative operations, differences and integrals along an axis."""

from jaxms import functional as F
from jaxms.core.tensor import Tensor
from jaxms.core.tensor.boundary import apply_operation
from jaxms.ops._primitive import Primitive
from jaxms.typing import DTypeLike, Scalar

__all__ = [
    "CumProd", "Cummax", "Cummin", "CumulativeLogsumexp", "cummax", "cummin", "cumprod", "diff",
    "logcumsumexp", "trapz",
]  # fmt: skip


def cumprod(input: Tensor, dim: int, dtype: DTypeLike | None = None) -> Tensor:
    """Return the cumulative product in `dtype`. Integers and booleans default to int64."""
    return input.cumprod(dim, dtype)


def logcumsumexp(input: Tensor, axis: int) -> Tensor:
    """Return the logarithm of the cumulative sum of exp(x), without overflow."""
    return apply_operation(F.logcumsumexp, input, axis)


def cummax(input: Tensor, axis: int) -> tuple[Tensor, Tensor]:
    """Return the cumulative maximum and the index of its last occurrence, as int64."""
    return apply_operation(F.cummax, input, axis)


def cummin(input: Tensor, axis: int) -> tuple[Tensor, Tensor]:
    """Return the cumulative minimum and the index of its last occurrence, as int32."""
    return apply_operation(F.cummin, input, axis)


def diff(
    x: Tensor,
    n: int = 1,
    axis: int = -1,
    prepend: Tensor | None = None,
    append: Tensor | None = None,
) -> Tensor:
    """Return the differences of order `n`, after joining `prepend` and `append`."""
    return apply_operation(F.diff, x, n, axis, prepend, append)


def trapz(
    y: Tensor, x: Tensor | None = None, *, dx: Tensor | Scalar = 1.0, dim: int = -1
) -> Tensor:
    """Integrate by the trapezoidal rule, over the points `x` or with the spacing `dx`."""
    return apply_operation(F.trapz, y, x, dx, dim)


class CumProd(Primitive):
    """The cumulative product, with the attributes of CumSum."""

    def __init__(self, exclusive: bool = False, reverse: bool = False) -> None:
        self.exclusive = self._validator.check_bool("exclusive", exclusive)
        self.reverse = self._validator.check_bool("reverse", reverse)

    def __call__(self, x: Tensor, axis: int) -> Tensor:
        return apply_operation(F.cumprod, x, axis, self.exclusive, self.reverse)


class CumulativeLogsumexp(Primitive):
    """The logarithm of the cumulative sum of exp(x), without overflow."""

    def __init__(self, exclusive: bool = False, reverse: bool = False) -> None:
        self.exclusive = self._validator.check_bool("exclusive", exclusive)
        self.reverse = self._validator.check_bool("reverse", reverse)

    def __call__(self, x: Tensor, axis: Tensor | int) -> Tensor:
        return apply_operation(F.logcumsumexp, x, axis, self.exclusive, self.reverse)


class Cummax(Primitive):
    """The cumulative maximum and the index of its last occurrence, as int64."""

    def __init__(self, axis: int) -> None:
        self.axis = self._validator.check_int("axis", axis)

    def __call__(self, input: Tensor) -> tuple[Tensor, Tensor]:
        return apply_operation(F.cummax, input, self.axis)


class Cummin(Primitive):
    """The cumulative minimum and the index of its last occurrence, as int32."""

    def __init__(self, axis: int) -> None:
        self.axis = self._validator.check_int("axis", axis)

    def __call__(self, input: Tensor) -> tuple[Tensor, Tensor]:
        return apply_operation(F.cummin, input, self.axis)
