"""Statistics, histograms, cumulative operations and searches."""

from tests.conformance.case import (
    Case,
    Integers,
    Normal,
    Positive,
    make_array,
    make_expression_cases,
)
from tests.conformance.shared_inputs import TIED_VALUES

WITH_NAN = make_array([[1, float("nan"), 3, 2], [4, 0, -1, 7]])

CASES = [
    *make_expression_cases("x", [
        "(ops.logsumexp(x, 1), x.logsumexp((0, 2), True))", "(ops.std(x), ops.std(x, 1, 1, True), ops.std(x, (0, 2), 2))", "ops.std_mean(x, 2, True)",
        "ops.var_mean(x, (0, 1), 0, True)", "ops.ReduceStd([1], False)(x)", "(ops.aminmax(x), x.aminmax(axis=None, keepdims=True))", "(x.ptp(), x.ptp((0, 1), True))",
        "(x.argmax_with_value(1), x.argmin_with_value(2, True))", "ops.Argmin(1)(x)", "(ops.prod(x, 1), ops.prod(x, (0, 1), True), ops.prod(x))",
        "(ops.cumprod(x, 1), x.cumprod(-1))", "ops.CumProd(True, True)(x, 2)", "(ops.logcumsumexp(x, 1), x.logcumsumexp(-1))",
        "ops.CumulativeLogsumexp(False, True)(x, Tensor(1))",
        "(ops.diff(x), x.diff(1, 0, x, x[:1]))", "(ops.trapz(x), ops.trapz(x, dx=0.5, dim=1))", "ops.trapz(x, x * x, dim=1)", "ops.trapz(x, x[0, 0])",
        "(ops.median(x), ops.median(x, 1, True), ops.Median()(x))", "(x.median(), x.median(0), x.median(axis=1, keepdims=True))", "ops.Median(True)(x)[0]",
        "(ops.argsort(x), ops.argsort(x, 0, True), x.argsort(1))", "(ops.msort(x), x.msort())", "(ops.renorm(x, 2, 1, 2.5), x.renorm(1, 0, 9.0), ops.Renorm(3, 2, 1.0)(x))",
        "(ops.cov(x[0]), x[1].cov(correction=0), ops.cov(x[0, 0]))", "ops.cov(x[0], fweights=Tensor([1, 2, 3, 1]), aweights=Tensor([0.5, 1, 0.2, 2]))",
    ], Normal(2, 3, 4)),
    *make_expression_cases("x", [
        "(ops.cummax(x, 1), x.cummax(-1), ops.Cummax(0)(x))", "(ops.cummin(x, 1), x.cummin(-1), ops.Cummin(0)(x))",
        "(ops.histc(x, 4), x.histc(3, -1, 1), ops.Histogram(2, 0.0, 1.0)(x))",
        "(ops.bucketize(x, [-0.5, 0.0, 1.0]), ops.Bucketize([0.0, 1.0])(x))", "(ops.intopk(x, Tensor([0, 1, 3], ms.int32), 2), ops.InTopK(1)(x, Tensor([0, 1, 2], ms.int32)))",
    ], Normal(3, 4), grad=False),
    *make_expression_cases("x", [
        "(ops.nansum(x), x.nansum(1), ops.nansum(x, 0, True, dtype=ms.float64))", "(ops.nanmean(x), x.nanmean(1, True))", "(ops.nanmedian(x), x.nanmedian(0, True))",
    ], WITH_NAN),
    *make_expression_cases("x", ["ops.cummax(x, 1)", "ops.cummin(x, 1)"], WITH_NAN, grad=False),
    *make_expression_cases("x", [
        "ops.cummax(x, 1)", "ops.cummin(x, 1)", "ops.median(x)", "ops.histc(x[1], 3)", "(ops.bucketize(x, [1, 3]), ops.bucketize(x, [1, 3], right=True), ops.Bucketize([1.0, 3.0])(x))",
        "(ops.searchsorted(x, x, out_int32=True), ops.searchsorted(x[0], x, right=True, out_int32=True), ops.SearchSorted(ms.int32)(x, x + 0.5))",
        "x[0].searchsorted(x, 'right')",
    ], TIED_VALUES, grad=False),
    *make_expression_cases("x", [
        "(ops.count_nonzero(x), ops.count_nonzero(x, 1, True, ms.int64))", "(x.count_nonzero(), x.count_nonzero(1), x.count_nonzero(axis=0))",
        "(ops.cumprod(x, 1), ops.CumProd()(x, 0), ops.prod(x, 0), ops.prod(x, (0,)), ops.nansum(x), ops.diff(x), ops.histc(x, 2))", "(ops.bincount(x[0]), x[1].bincount(minlength=6))",
    ], Integers(4, 2, 5)),
    *make_expression_cases("x, w", ["ops.bincount(x, w)", "ops.Bincount()(x, Tensor(3, ms.int32), w)"], Integers(4, 6), Positive(6), grad=False),
    Case("lambda x: (ops.aminmax(x), ops.logsumexp(x[None], 0), ops.median(x))", make_array(2), grad=False),
]  # fmt: skip
