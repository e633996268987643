"""Covariances, histograms and searches in sorted vectors. As in MindSpore, counts are float32."""

from collections.abc import Sequence
from typing import TypeAlias

import jax.numpy as jnp
import numpy as np

from jaxms import functional as F
from jaxms.core.tensor import Tensor
from jaxms.core.tensor.boundary import apply_operation
from jaxms.numpy._arguments import (
    call_jax_numpy,
    cast_result,
    promote_tensors,
    to_float_tensor,
    to_tensor,
)
from jaxms.numpy._shapes import concatenate, stack
from jaxms.typing import DTypeLike, TensorData
from jaxms.validation import ArgumentValidator

__all__ = [
    "bincount", "corrcoef", "cov", "digitize", "histogram", "histogram2d", "histogram_bin_edges",
    "histogramdd", "searchsorted",
]  # fmt: skip


Bins: TypeAlias = int | Sequence[float] | Tensor
"""The number of equal intervals, or their edges."""


def cov(
    m: TensorData,
    y: TensorData | None = None,
    rowvar: bool = True,
    bias: bool = False,
    ddof: int | None = None,
    fweights: TensorData | None = None,
    aweights: TensorData | None = None,
    dtype: DTypeLike | None = None,
) -> Tensor:
    """Return the covariance matrix of the rows, or the columns, of `m` and `y` together."""

    def to_rows(data: TensorData) -> Tensor:
        x = to_tensor(data)
        return x.reshape(1, -1) if x.ndim < 2 else x if rowvar or len(x) == 1 else x.T

    rows = concatenate([to_rows(x) for x in (m, y) if x is not None])
    covariance = rows.cov(
        correction=int(not bias) if ddof is None else ddof,
        fweights=None if fweights is None else to_tensor(fweights).int(),
        aweights=None if aweights is None else to_tensor(aweights),
    )
    return cast_result(covariance, dtype)


def corrcoef(
    x: TensorData, y: TensorData | None = None, rowvar: bool = True, dtype: DTypeLike | None = None
) -> Tensor:
    """Return Pearson's correlation coefficients of the variables that `cov` takes."""
    covariance = cov(x, y, rowvar)
    if covariance.ndim == 0:
        return cast_result(covariance / covariance, dtype)
    deviations = covariance.diagonal().sqrt()
    return cast_result((covariance / deviations[:, None] / deviations).clamp(-1, 1), dtype)


def searchsorted(
    a: TensorData, v: TensorData, side: str = "left", sorter: TensorData | None = None
) -> Tensor:
    """Return the indices at which to insert `v` into the sorted vector `a`."""
    x = to_tensor(a)
    ArgumentValidator("searchsorted").check_equal("a.ndim", x.ndim, 1)
    return x.searchsorted(to_tensor(v), side, None if sorter is None else to_tensor(sorter))


def digitize(x: TensorData, bins: TensorData, right: bool = False) -> Tensor:
    """Return the index of the interval between monotonic `bins` that has each element."""
    return call_jax_numpy(jnp.digitize, *promote_tensors(x, bins), right).int()


def bincount(
    x: TensorData, weights: TensorData | None = None, minlength: int = 0, length: int | None = None
) -> Tensor:
    """Return the count, or the sum of `weights`, for each value. Negative values count as 0."""
    values = to_tensor(x)
    if values.dtype.dtype.kind not in "iu":
        raise ArgumentValidator("bincount").make_error(
            TypeError, "x", "of an integer dtype", values.dtype
        )
    values, weights = values.maximum(0), None if weights is None else to_tensor(weights).float()
    if length is None:
        return values.bincount(weights, minlength)
    return apply_operation(F.bincount, values, length, weights).float()


def histogram_bin_edges(
    a: TensorData,
    bins: Bins = 10,
    range: Sequence[float] | None = None,
    weights: TensorData | None = None,
) -> Tensor:
    """Return the edges of `bins` equal intervals of `range`, by default the range of `a`."""
    x, validator = to_tensor(a), ArgumentValidator("histogram_bin_edges")
    if weights is not None:
        validator.check_equal("weights.shape", to_tensor(weights).shape, x.shape)
    if isinstance(bins, str):
        raise validator.make_error(NotImplementedError, "bins", "an int or a vector", bins)
    if isinstance(bins, Sequence) or np.ndim(bins):
        edges = to_tensor(bins)
        validator.check_equal("bins.ndim", edges.ndim, 1)
        return edges
    if range is not None and (len(range) != 2 or range[0] > range[1]):
        raise validator.make_error(ValueError, "range", "an ascending pair", range)
    return call_jax_numpy(jnp.histogram_bin_edges, x.float(), int(bins), range)


def histogramdd(
    sample: Tensor | Sequence[TensorData],
    bins: int | Sequence[Bins] = 10,
    range: Sequence[Sequence[float] | None] | None = None,
    weights: TensorData | None = None,
    density: bool = False,
) -> tuple[Tensor, list[Tensor]]:
    """Return the histogram of points, [N, D] or D vectors, and the edges along each axis."""
    points, validator = (
        sample if isinstance(sample, Tensor) else stack(sample, -1),
        ArgumentValidator("histogramdd"),
    )
    validator.check_equal("sample.ndim", points.ndim, 2)
    columns = points.unbind(1)
    bins = [bins] * len(columns) if isinstance(bins, int) else bins
    ranges = [None] * len(columns) if range is None else range
    validator.check_equal("(len(bins), len(range))", (len(bins), len(ranges)), (len(columns),) * 2)
    edges = list(map(histogram_bin_edges, columns, bins, ranges))
    weights = None if weights is None else to_tensor(weights).float()
    counts = call_jax_numpy(
        jnp.histogramdd,
        to_float_tensor(points),
        list(map(to_float_tensor, edges)),
        None,
        weights,
        density,
    )[0]
    return counts.float(), edges


def histogram(
    a: TensorData,
    bins: Bins = 10,
    range: Sequence[float] | None = None,
    weights: TensorData | None = None,
    density: bool = False,
) -> tuple[Tensor, Tensor]:
    """Return the histogram of all elements, and the edges of its intervals."""
    edges = histogram_bin_edges(a, bins, range, weights)
    weights = None if weights is None else to_tensor(weights).ravel()
    return histogramdd([to_tensor(a).ravel()], [edges], None, weights, density)[0], edges


def histogram2d(
    x: TensorData,
    y: TensorData,
    bins: int | Sequence[Bins] = 10,
    range: Sequence[Sequence[float] | None] | None = None,
    weights: TensorData | None = None,
    density: bool = False,
) -> tuple[Tensor, Tensor, Tensor]:
    """Return the histogram of the points (x, y), and the edges along both axes."""
    counts, (x_edges, y_edges) = histogramdd((x, y), bins, range, weights, density)
    return counts, x_edges, y_edges
