"""Tensor methods that reduce or accumulate along axes. An axis of None reduces all axes."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Literal, overload

from jax import Array

from jaxms import functional as F
from jaxms.core.runtime import dtypes
from jaxms.core.tensor.boundary import apply_operation
from jaxms.core.tensor.methods.arguments import resolve_alias
from jaxms.core.tensor.methods.conversions import ConversionMethods
from jaxms.core.tensor.promotion import promote_dtypes
from jaxms.typing import ArrayOrScalar, Axes, DTypeLike, Scalar
from jaxms.validation import ArgumentValidator

if TYPE_CHECKING:
    from jaxms.core.tensor.tensor import Tensor

_CUMSUM_AS_INT32 = frozenset({dtypes.bool_, dtypes.int8, dtypes.int16, dtypes.uint8})


def apply_initial_and_mask(
    owner: str,
    x: Any,
    combine: Callable[..., Array],
    initial: ArrayOrScalar | None,
    where: ArrayOrScalar | None,
) -> Tensor:
    """Prepare x for a maximum or minimum that includes `initial` and only the elements at `where`.

    `combine` is `functional.maximum` or `functional.minimum`.
    """
    is_masked = where is not None and where is not True
    if initial is None:
        if is_masked:
            expected = "a number if 'where' is given"
            raise ArgumentValidator(owner).make_error(ValueError, "initial", expected, initial)
        return x
    if isinstance(initial, tuple | list):
        raise ArgumentValidator(owner).make_error(TypeError, "initial", "a number", initial)
    initial = apply_operation(F.cast, initial, x.dtype)
    x = apply_operation(combine, x, initial)
    if not is_masked:
        return x
    return apply_operation(F.select, apply_operation(F.cast, where, dtypes.bool_), x, initial)


def _reject_out(method: str, out: object) -> None:
    """`numpy.sum(tensor)` and its like call the method with `out=None`."""
    if out is not None:
        ArgumentValidator(f"Tensor.{method}").check_supported("out", out, None)


def _resolve_axis_arguments(
    method: str,
    axis: Axes,
    dim: Axes,
    keep_dims: bool | None,
    keepdim: bool | None,
    keepdims: bool | None,
) -> tuple[Axes, bool]:
    """Return the axes and whether to keep them, each given under at most one of its names."""
    if dim is not None:
        axis = resolve_alias(method, axis=axis, dim=dim)
    if keepdim is not None or keepdims is not None:
        keep_dims = resolve_alias(method, keep_dims=keep_dims, keepdim=keepdim, keepdims=keepdims)
    return axis, bool(keep_dims)


def _reduce_to_extremum(
    method: str,
    x: ReductionMethods,
    dim: Axes,
    keepdim: bool | None,
    axis: Axes,
    keepdims: bool | None,
    initial: ArrayOrScalar | None,
    where: ArrayOrScalar | None,
    return_indices: bool | None,
) -> Tensor | tuple[Tensor, Tensor]:
    """Implement both overloads of `Tensor.max` or of `Tensor.min`."""
    combine, reduce_values, reduce_with_indices = (
        (F.maximum, F.reduce_max, F.max) if method == "max" else (F.minimum, F.reduce_min, F.min)
    )
    if initial is not None or where is not None:
        x = apply_initial_and_mask(f"Tensor.{method}", x, combine, initial, where)
    elif return_indices is None:
        return_indices = isinstance(dim, int) and keepdims is None
    if dim is not None:
        axis = dim if axis is None else resolve_alias(method, axis=axis, dim=dim)
    if keepdims is not None:
        keepdim = resolve_alias(method, keepdim=keepdim, keepdims=keepdims)
    if not (return_indices or isinstance(axis, int)):
        return apply_operation(reduce_values, x, axis, bool(keepdim))
    # Along one axis, the first of equal values gets the gradient, even without indices.
    values, indices = apply_operation(reduce_with_indices, x, axis, bool(keepdim))
    return (values, indices) if return_indices else values


def _compute_variance(
    method: str,
    x: ReductionMethods,
    axis: Axes,
    ddof: int | None,
    keepdims: bool | None,
    dim: Axes,
    correction: int | None,
    keepdim: bool | None,
) -> Tensor:
    """Implement both overloads of `Tensor.var` or `std`, whose default corrections differ."""
    if dim is not None or correction is not None or keepdim is not None:
        axis, keepdims = _resolve_axis_arguments(method, axis, dim, None, keepdim, keepdims)
        ddof = resolve_alias(method, ddof=ddof, correction=correction)
        ddof = 1 if ddof is None else ddof
    return apply_operation(F.var if method == "var" else F.std, x, axis, ddof or 0, bool(keepdims))


class ReductionMethods(ConversionMethods):
    __slots__ = ()

    @overload
    def sum(
        self, dim: Axes = None, keepdim: bool = False, *, dtype: DTypeLike | None = None
    ) -> Tensor: ...
    @overload
    def sum(
        self,
        axis: Axes = None,
        dtype: DTypeLike | None = None,
        keepdims: bool = False,
        initial: Scalar | None = None,
    ) -> Tensor: ...
    def sum(  # type: ignore[misc]
        self,
        axis: Axes = None,
        dtype_or_keepdim: DTypeLike | bool | None = None,
        keepdims: bool | None = None,
        initial: Scalar | None = None,
        *,
        dim: Axes = None,
        keepdim: bool | None = None,
        dtype: DTypeLike | None = None,
        out: None = None,
    ) -> Tensor:
        """Return the sum in `dtype`, plus `initial`. Integers and booleans default to int64."""
        _reject_out("sum", out)
        keep_dims = None
        if isinstance(dtype_or_keepdim, bool):
            keep_dims = dtype_or_keepdim
        elif dtype_or_keepdim is not None:
            dtype = resolve_alias("sum", positional_dtype=dtype_or_keepdim, dtype=dtype)
        axis, keepdim = _resolve_axis_arguments("sum", axis, dim, keep_dims, keepdim, keepdims)
        if dtype is None and self.dtype.dtype.kind == "f":
            # `F.sum` enters 64-bit mode, which takes as long as a small sum.
            total = apply_operation(F.reduce_sum, self, axis, keepdim)
        else:
            total = apply_operation(F.sum, self, axis, keepdim, dtype=dtype)
        return total if initial is None else total + initial

    @overload
    def mean(
        self, dim: Axes = None, keepdim: bool = False, *, dtype: DTypeLike | None = None
    ) -> Tensor: ...
    @overload
    def mean(self, axis: Axes = None, keep_dims: bool = False) -> Tensor: ...
    def mean(  # type: ignore[misc]
        self,
        axis: Axes = None,
        keep_dims: bool | None = None,
        *,
        dim: Axes = None,
        keepdim: bool | None = None,
        keepdims: bool | None = None,
        dtype: DTypeLike | None = None,
        out: None = None,
    ) -> Tensor:
        """Return the mean, after a cast to `dtype`."""
        _reject_out("mean", out)
        axis, keepdim = _resolve_axis_arguments("mean", axis, dim, keep_dims, keepdim, keepdims)
        x = self if dtype is None else self.to(dtype)
        return apply_operation(F.reduce_mean, x, axis, keepdim)

    @overload
    def prod(
        self, dim: Axes = None, keepdim: bool = False, dtype: DTypeLike | None = None
    ) -> Tensor: ...
    @overload
    def prod(
        self, axis: Axes = None, keep_dims: bool = False, dtype: DTypeLike | None = None
    ) -> Tensor: ...
    def prod(  # type: ignore[misc]
        self,
        axis: Axes = None,
        keep_dims: bool | None = None,
        dtype: DTypeLike | None = None,
        *,
        dim: Axes = None,
        keepdim: bool | None = None,
    ) -> Tensor:
        """Return the product in `dtype`. Integers and booleans default to int64."""
        axis, keepdim = _resolve_axis_arguments("prod", axis, dim, keep_dims, keepdim, None)
        if dtype is None:
            dtype = dtypes.int64 if self.dtype.dtype.kind in "iub" else self.dtype
        return apply_operation(F.reduce_prod, self.astype(dtype, False), axis, keepdim)

    def cumsum(
        self, axis: int | None = None, dtype: DTypeLike | None = None, *, dim: int | None = None
    ) -> Tensor:
        """Return the cumulative sums along `axis`, or of the flattened Tensor, cast to `dtype`.

        Booleans, int8, int16 and uint8 accumulate in int32. `dim` is an alias of `axis`.
        """
        if dim is not None:
            axis = resolve_alias("cumsum", axis=axis, dim=dim)
        accumulator_dtype = dtypes.int32 if self.dtype in _CUMSUM_AS_INT32 else self.dtype
        if dtype is not None:
            dtype = dtypes.to_dtype(dtype)
            accumulator_dtype = promote_dtypes(accumulator_dtype, dtype)
        x = self.astype(accumulator_dtype, False)
        sums = apply_operation(F.cumsum, x.ravel() if axis is None else x, axis or 0)
        return sums if dtype is None else sums.to(dtype)

    @overload
    def all(self, axis: Axes = None, keep_dims: bool = False) -> Tensor: ...
    @overload
    def all(self, dim: Axes = None, keepdim: bool = False) -> Tensor: ...
    def all(  # type: ignore[misc]
        self,
        axis: Axes = None,
        keep_dims: bool | None = None,
        *,
        dim: Axes = None,
        keepdim: bool | None = None,
        keepdims: bool | None = None,
        out: None = None,
    ) -> Tensor:
        """Return whether all elements are true."""
        _reject_out("all", out)
        axis, keepdim = _resolve_axis_arguments("all", axis, dim, keep_dims, keepdim, keepdims)
        return apply_operation(F.reduce_all, self, axis, keepdim)

    @overload
    def any(self, axis: Axes = None, keep_dims: bool = False) -> Tensor: ...
    @overload
    def any(self, dim: Axes = None, keepdim: bool = False) -> Tensor: ...
    def any(  # type: ignore[misc]
        self,
        axis: Axes = None,
        keep_dims: bool | None = None,
        *,
        dim: Axes = None,
        keepdim: bool | None = None,
        keepdims: bool | None = None,
        out: None = None,
    ) -> Tensor:
        """Return whether any element is true."""
        _reject_out("any", out)
        axis, keepdim = _resolve_axis_arguments("any", axis, dim, keep_dims, keepdim, keepdims)
        return apply_operation(F.reduce_any, self, axis, keepdim)

    @overload
    def argmax(self, axis: int | None = None, keepdims: bool = False) -> Tensor: ...
    @overload
    def argmax(self, dim: int | None = None, keepdim: bool = False) -> Tensor: ...
    def argmax(  # type: ignore[misc]
        self,
        axis: int | None = None,
        keepdims: bool | None = None,
        *,
        dim: int | None = None,
        keepdim: bool | None = None,
    ) -> Tensor:
        """Return the index of the first maximum, as int64."""
        if dim is not None:
            axis = resolve_alias("argmax", axis=axis, dim=dim)
        if keepdim is not None:
            keepdims = resolve_alias("argmax", keepdims=keepdims, keepdim=keepdim)
        return apply_operation(F.argmax, self, axis, bool(keepdims))

    @overload
    def argmin(self, axis: int | None = None, keepdims: bool = False) -> Tensor: ...
    @overload
    def argmin(self, dim: int | None = None, keepdim: bool = False) -> Tensor: ...
    def argmin(  # type: ignore[misc]
        self,
        axis: int | None = None,
        keepdims: bool | None = None,
        *,
        dim: int | None = None,
        keepdim: bool | None = None,
    ) -> Tensor:
        """Return the index of the first minimum, as int32."""
        if dim is not None:
            axis = resolve_alias("argmin", axis=axis, dim=dim)
        if keepdim is not None:
            keepdims = resolve_alias("argmin", keepdims=keepdims, keepdim=keepdim)
        return apply_operation(F.argmin, self, axis, bool(keepdims))

    @overload
    def max(self, dim: int, keepdim: bool = False) -> tuple[Tensor, Tensor]: ...
    @overload
    def max(
        self,
        axis: Axes = None,
        keepdims: bool = False,
        *,
        initial: ArrayOrScalar | None = None,
        where: ArrayOrScalar = True,
        return_indices: Literal[False] = False,
    ) -> Tensor: ...
    @overload
    def max(
        self,
        axis: int | None = None,
        keepdims: bool = False,
        *,
        initial: ArrayOrScalar | None = None,
        where: ArrayOrScalar = True,
        return_indices: Literal[True],
    ) -> tuple[Tensor, Tensor]: ...
    def max(  # type: ignore[misc]
        self,
        dim: Axes = None,
        keepdim: bool | None = None,
        *,
        axis: Axes = None,
        keepdims: bool | None = None,
        initial: ArrayOrScalar | None = None,
        where: ArrayOrScalar | None = None,
        return_indices: bool | None = None,
        out: None = None,
    ) -> Tensor | tuple[Tensor, Tensor]:
        """Return the maximum. `x.max(1)` also returns the indices; `x.max(axis=1)` does not."""
        _reject_out("max", out)
        return _reduce_to_extremum(
            "max", self, dim, keepdim, axis, keepdims, initial, where, return_indices
        )

    @overload
    def min(self, dim: int, keepdim: bool = False) -> tuple[Tensor, Tensor]: ...
    @overload
    def min(
        self,
        axis: Axes = None,
        keepdims: bool = False,
        *,
        initial: ArrayOrScalar | None = None,
        where: ArrayOrScalar = True,
        return_indices: Literal[False] = False,
    ) -> Tensor: ...
    @overload
    def min(
        self,
        axis: int | None = None,
        keepdims: bool = False,
        *,
        initial: ArrayOrScalar | None = None,
        where: ArrayOrScalar = True,
        return_indices: Literal[True],
    ) -> tuple[Tensor, Tensor]: ...
    def min(  # type: ignore[misc]
        self,
        dim: Axes = None,
        keepdim: bool | None = None,
        *,
        axis: Axes = None,
        keepdims: bool | None = None,
        initial: ArrayOrScalar | None = None,
        where: ArrayOrScalar | None = None,
        return_indices: bool | None = None,
        out: None = None,
    ) -> Tensor | tuple[Tensor, Tensor]:
        """Return the minimum. `x.min(1)` also returns the indices; `x.min(axis=1)` does not."""
        _reject_out("min", out)
        return _reduce_to_extremum(
            "min", self, dim, keepdim, axis, keepdims, initial, where, return_indices
        )

    def amax(
        self,
        axis: Axes = None,
        keepdims: bool = False,
        *,
        initial: ArrayOrScalar | None = None,
        where: ArrayOrScalar | None = None,
    ) -> Tensor:
        """Return the maximum of `initial` and the elements at which `where` is true."""
        x = apply_initial_and_mask("Tensor.amax", self, F.maximum, initial, where)
        return apply_operation(F.reduce_max, x, axis, keepdims)

    def amin(
        self,
        axis: Axes = None,
        keepdims: bool = False,
        *,
        initial: ArrayOrScalar | None = None,
        where: ArrayOrScalar | None = None,
    ) -> Tensor:
        """Return the minimum of `initial` and the elements at which `where` is true."""
        x = apply_initial_and_mask("Tensor.amin", self, F.minimum, initial, where)
        return apply_operation(F.reduce_min, x, axis, keepdims)

    @overload
    def var(self, axis: Axes = None, ddof: int = 0, keepdims: bool = False) -> Tensor: ...
    @overload
    def var(self, dim: Axes = None, *, correction: int = 1, keepdim: bool = False) -> Tensor: ...
    def var(  # type: ignore[misc]
        self,
        axis_or_dim: Axes = None,
        ddof: int | None = None,
        keepdims: bool | None = None,
        *,
        axis: Axes = None,
        dim: Axes = None,
        correction: int | None = None,
        keepdim: bool | None = None,
    ) -> Tensor:
        """Return the variance. The divisor is the element count minus `ddof` or `correction`."""
        if isinstance(axis_or_dim, list):  # only the `dim` overload accepts a list
            dim = resolve_alias("var", positional_dim=axis_or_dim, dim=dim)
        elif axis is None:
            axis = axis_or_dim
        else:
            axis = resolve_alias("var", positional_axis=axis_or_dim, axis=axis)
        return _compute_variance("var", self, axis, ddof, keepdims, dim, correction, keepdim)

    @overload
    def std(self, axis: Axes = None, ddof: int = 0, keepdims: bool = False) -> Tensor: ...
    @overload
    def std(self, dim: Axes = None, *, correction: int = 1, keepdim: bool = False) -> Tensor: ...
    def std(  # type: ignore[misc]
        self,
        axis: Axes = None,
        ddof: int | None = None,
        keepdims: bool | None = None,
        *,
        dim: Axes = None,
        correction: int | None = None,
        keepdim: bool | None = None,
    ) -> Tensor:
        """Return the square root of `var`."""
        return _compute_variance("std", self, axis, ddof, keepdims, dim, correction, keepdim)

    def norm(
        self,
        ord: float | str | None = None,
        dim: Axes = None,
        keepdim: bool = False,
        *,
        dtype: DTypeLike | None = None,
    ) -> Tensor:
        """Return the norm of vectors along one axis, or of matrices along two."""
        x = self if dtype is None else self.to(dtype)
        return apply_operation(F.norm, x, ord, dim, keepdim)

    def trace(
        self, offset: int = 0, axis1: int = 0, axis2: int = 1, dtype: DTypeLike | None = None
    ) -> Tensor:
        """Return the sum of a diagonal of two axes."""
        return apply_operation(F.diagonal, self, offset, axis1, axis2).sum(-1, dtype)
