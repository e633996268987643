"""Reductions. An axis of None or `()` selects all axes."""

from jaxms import functional as F
from jaxms.core.runtime import dtypes
from jaxms.core.tensor import Tensor
from jaxms.core.tensor.boundary import (
    apply_operation,
    to_static_argument,
)
from jaxms.core.tensor.methods.reductions import apply_initial_and_mask
from jaxms.ops._arrays import identity
from jaxms.ops._primitive import Primitive
from jaxms.typing import Axes, DTypeLike, IntOrInts, Scalar

__all__ = [
    "ArgMaxWithValue", "ArgMinWithValue", "Argmax", "CumSum", "LpNorm", "ReduceAll", "ReduceAny",
    "ReduceMax", "ReduceMean", "ReduceMin", "ReduceProd", "ReduceSum", "all", "amax", "amin", "any",
    "argmax", "argmin", "cumsum", "max", "mean", "min", "norm", "reduce_max", "reduce_mean",
    "reduce_min", "reduce_sum", "sum", "var",
]  # fmt: skip


def all(input: Tensor, axis: Axes = None, keep_dims: bool = False) -> Tensor:
    """Return whether all elements are true."""
    return apply_operation(F.reduce_all, input, axis, keep_dims)


def amax(
    input: Tensor,
    axis: Axes = None,
    keepdims: bool = False,
    *,
    initial: Tensor | Scalar | None = None,
    where: Tensor | None = None,
) -> Tensor:
    """Return the maximum of `initial` and the elements for which `where` is true."""
    if initial is not None or where is not None:
        input = apply_initial_and_mask("amax", input, F.maximum, initial, where)
    return apply_operation(F.reduce_max, input, axis, keepdims)


def amin(
    input: Tensor,
    axis: Axes = None,
    keepdims: bool = False,
    *,
    initial: Tensor | Scalar | None = None,
    where: Tensor | None = None,
) -> Tensor:
    """Return the minimum of `initial` and the elements for which `where` is true."""
    if initial is not None or where is not None:
        input = apply_initial_and_mask("amin", input, F.minimum, initial, where)
    return apply_operation(F.reduce_min, input, axis, keepdims)


def any(input: Tensor, axis: Axes = None, keep_dims: bool = False) -> Tensor:
    """Return whether any element is true."""
    return apply_operation(F.reduce_any, input, axis, keep_dims)


def argmax(input: Tensor, dim: int | None = None, keepdim: bool = False) -> Tensor:
    """Return the index of the first maximum, as int64."""
    return apply_operation(F.argmax, input, dim, keepdim)


def argmin(input: Tensor, axis: int | None = None, keepdims: bool = False) -> Tensor:
    """Return the index of the first minimum, as int32."""
    return apply_operation(F.argmin, input, axis, keepdims)


def cumsum(x: Tensor, axis: int, dtype: DTypeLike | None = None) -> Tensor:
    """Return the cumulative sum, after a cast to `dtype` if it is given."""
    return apply_operation(
        F.cumsum, x if dtype is None else apply_operation(F.cast, x, dtype), axis
    )


def max(
    input: Tensor,
    axis: int | None = None,
    keepdims: bool = False,
    *,
    initial: Scalar | None = None,
    where: Tensor | None = None,
) -> tuple[Tensor, Tensor]:
    """Return the result of `amax` and the index of its first occurrence, or 0 without `axis`."""
    if initial is not None or where is not None:
        input = apply_initial_and_mask("max", input, F.maximum, initial, where)
    return apply_operation(F.max, input, axis, keepdims)


def mean(x: Tensor, axis: Axes = None, keep_dims: bool = False) -> Tensor:
    """Return the mean. Integer results are rounded toward zero."""
    if axis is None and keep_dims is False:  # each argument adds dispatch overhead
        return apply_operation(F.reduce_mean, x)
    return apply_operation(F.reduce_mean, x, axis, keep_dims)


def min(
    input: Tensor,
    axis: int | None = None,
    keepdims: bool = False,
    *,
    initial: Scalar | None = None,
    where: Tensor | None = None,
) -> tuple[Tensor, Tensor]:
    """Return the result of `amin` and the index of its first occurrence, or 0 without `axis`."""
    if initial is not None or where is not None:
        input = apply_initial_and_mask("min", input, F.minimum, initial, where)
    return apply_operation(F.min, input, axis, keepdims)


def norm(
    A: Tensor,
    ord: float | str | None = None,
    dim: Axes = None,
    keepdim: bool = False,
    *,
    dtype: DTypeLike | None = None,
) -> Tensor:
    """Return the vector norm along one axis, or the matrix norm along two, as in NumPy."""
    return apply_operation(
        F.norm, A if dtype is None else apply_operation(F.cast, A, dtype), ord, dim, keepdim
    )


def reduce_max(x: Tensor, axis: Axes = (), keep_dims: bool = False) -> Tensor:
    """Return the maximum."""
    return apply_operation(F.reduce_max, x, axis, keep_dims)


def reduce_mean(x: Tensor, axis: Axes = (), keep_dims: bool = False) -> Tensor:
    """Return the mean. Integer results are rounded toward zero."""
    return apply_operation(F.reduce_mean, x, axis, keep_dims)


def reduce_min(x: Tensor, axis: Axes = (), keep_dims: bool = False) -> Tensor:
    """Return the minimum."""
    return apply_operation(F.reduce_min, x, axis, keep_dims)


def reduce_sum(x: Tensor, axis: Axes = (), keep_dims: bool = False) -> Tensor:
    """Return the sum, in the dtype of `x`."""
    return apply_operation(F.reduce_sum, x, axis, keep_dims)


def sum(
    input: Tensor, dim: Axes = None, keepdim: bool = False, *, dtype: DTypeLike | None = None
) -> Tensor:
    """Return the sum in `dtype`; by default, integers and booleans are summed as int64."""
    if dtype is None and keepdim is False:  # each argument adds dispatch overhead
        return apply_operation(F.sum, input) if dim is None else apply_operation(F.sum, input, dim)
    return apply_operation(F.sum, input, dim, keepdim, dtype=dtype)


def var(input: Tensor, axis: Axes = None, ddof: int = 0, keepdims: bool = False) -> Tensor:
    """Return the variance, with the divisor n − `ddof`."""
    return apply_operation(F.var, input, axis, ddof, keepdims)


class _Reduction(Primitive):
    def __init__(self, keep_dims: bool = False) -> None:
        self.keep_dims = self._validator.check_bool("keep_dims", keep_dims)

    def __call__(self, x: Tensor, axis: Axes | Tensor = ()) -> Tensor:
        return apply_operation(type(self)._operation, x, axis, self.keep_dims)


class ReduceAll(Primitive):
    """Whether all elements are true."""

    def __init__(self, keep_dims: bool = False) -> None:
        self.keep_dims = self._validator.check_bool("keep_dims", keep_dims)

    def __call__(self, input: Tensor, axis: Axes | Tensor = None) -> Tensor:
        return apply_operation(F.reduce_all, input, axis, self.keep_dims)


class ReduceAny(_Reduction, operation=F.reduce_any):
    """Whether any element is true."""


class ReduceMax(_Reduction, operation=F.reduce_max):
    """The maximum."""


class ReduceMean(_Reduction, operation=F.reduce_mean):
    """The mean. Integer results are rounded toward zero."""


class ReduceMin(_Reduction, operation=F.reduce_min):
    """The minimum."""


class ReduceProd(_Reduction, operation=F.reduce_prod):
    """The product."""


class ReduceSum(Primitive):
    """The sum. With `skip_mode`, an empty `axis` selects no axes instead of all."""

    def __init__(self, keep_dims: bool = False, skip_mode: bool = False) -> None:
        self.keep_dims = self._validator.check_bool("keep_dims", keep_dims)
        self.skip_mode = self._validator.check_bool("skip_mode", skip_mode)

    def __call__(self, x: Tensor, axis: Axes | Tensor = ()) -> Tensor:
        if self.skip_mode and to_static_argument(axis) == ():
            return identity(x)
        return apply_operation(F.reduce_sum, x, axis, self.keep_dims)


class Argmax(Primitive):
    """The index of the first maximum."""

    def __init__(self, axis: int = -1, output_type: DTypeLike = dtypes.int32) -> None:
        self.axis = self._validator.check_int("axis", axis)
        self.output_type = output_type

    def __call__(self, input_x: Tensor) -> Tensor:
        return apply_operation(F.cast, argmax(input_x, self.axis), self.output_type)


class ArgMaxWithValue(Primitive):
    """The index and the value of the first maximum."""

    def __init__(self, axis: int = 0, keep_dims: bool = False) -> None:
        self.axis = self._validator.check_int("axis", axis)
        self.keep_dims = self._validator.check_bool("keep_dims", keep_dims)

    def __call__(self, input: Tensor) -> tuple[Tensor, Tensor]:
        return max(input, self.axis, self.keep_dims)[::-1]


class ArgMinWithValue(ArgMaxWithValue):
    """The index and the value of the first minimum."""

    def __call__(self, input: Tensor) -> tuple[Tensor, Tensor]:
        return min(input, self.axis, self.keep_dims)[::-1]


class CumSum(Primitive):
    """The cumulative sum. With `exclusive`, each sum omits the element at its own index."""

    def __init__(self, exclusive: bool = False, reverse: bool = False) -> None:
        self.exclusive = self._validator.check_bool("exclusive", exclusive)
        self.reverse = self._validator.check_bool("reverse", reverse)

    def __call__(self, input: Tensor, axis: int) -> Tensor:
        return apply_operation(F.cumsum, input, axis, self.exclusive, self.reverse)


class LpNorm(Primitive):
    """max((Σ|x|ᵖ)^(1/p), epsilon)."""

    def __init__(
        self, axis: IntOrInts, p: float = 2, keep_dims: bool = False, epsilon: float = 1e-12
    ) -> None:
        self.axis = self._validator.check_axes("axis", axis)
        self.p = self._validator.check_number("p", p, "[-inf, inf]")
        self.keep_dims = self._validator.check_bool("keep_dims", keep_dims)
        self.epsilon = self._validator.check_number("epsilon", epsilon)

    def __call__(self, input: Tensor) -> Tensor:
        return apply_operation(F.lp_norm, input, self.axis, self.p, self.keep_dims, self.epsilon)
