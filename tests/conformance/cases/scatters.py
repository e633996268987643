"""Scatters with every reduction, and reductions over segments."""

from tests.conformance.case import (
    Booleans,
    Case,
    Integers,
    Normal,
    Positive,
    make_array,
    make_expression_cases,
    make_operator_cases,
)

# The first and last entries select the same position.
COORDINATES, ROWS = make_array([[0, 1], [2, 0], [0, 1]], "int32"), make_array([2, 0, 2], "int32")
DISTINCT_COORDINATES, DISTINCT_ROWS = COORDINATES[:2], ROWS[:2]
SORTED_IDS, UNSORTED_IDS = make_array([0, 0, 2, 2], "int32"), make_array([2, 0, -1, 2], "int32")
CASES = [
    *make_operator_cases("TensorScatterAdd tensor_scatter_add TensorScatterSub tensor_scatter_sub TensorScatterMax tensor_scatter_max TensorScatterMin tensor_scatter_min", Normal(3, 2), COORDINATES, Normal(3)),
    *make_operator_cases("TensorScatterMul tensor_scatter_mul TensorScatterDiv tensor_scatter_div", Normal(3, 2), COORDINATES, Positive(3), grad=False),
    *make_operator_cases("tensor_scatter_div tensor_scatter_mul", make_array([[9, -70], [7, 1], [-7, 2]], "int32"), COORDINATES, make_array([3, 2, -4], "int32")),
    *make_expression_cases("x, i, u", ["x.scatter_add(i, u)", "x.scatter_sub(i, u)", "x.scatter_mul(i, u)", "x.scatter_div(i, u)", "x.scatter_max(i, u)", "x.scatter_min(i, u)"], Normal(3, 2), COORDINATES, Positive(3), grad=False),
    # The result is the updated Parameter.
    *make_expression_cases("x, i, u", [f"ops.{name}(ms.Parameter(x), i, u)" for name in ["scatter_add", "scatter_div", "scatter_max", "scatter_min", "scatter_mul", "ScatterSub()", "ScatterMul()", "ScatterDiv()", "ScatterMax()", "ScatterMin()"]], Normal(3, 2), ROWS, Positive(3, 2), grad=False),
    *make_expression_cases("x, i, u", [f"ops.{name}(ms.Parameter(x), i, u)" for name in ["scatter_nd_add", "scatter_nd_sub", "scatter_nd_div", "scatter_nd_max", "scatter_nd_min", "scatter_nd_mul", "ScatterNdAdd()", "ScatterNdSub()", "ScatterNdMul()", "ScatterNdDiv()", "ScatterNdMax()", "ScatterNdMin()"]], Normal(3, 2), COORDINATES, Positive(3), grad=False),
    Case("lambda x, i, u: ops.scatter_nd_update(ms.Parameter(x), i, u)", Normal(3, 2), DISTINCT_COORDINATES, Normal(2), grad=False),
    *make_expression_cases("x, i, u", [
        "ops.scatter_update(ms.Parameter(x), i, u)", "ops.index_add(ms.Parameter(x), i, u, 0)", "ops.IndexAdd(0)(ms.Parameter(x), i, u)",
        "ops.inplace_index_add(ms.Parameter(x), i, u, 0)", "ops.InplaceIndexAdd(0)(ms.Parameter(x), i, u)", "(x.index_add(i, u, 0), x)",
        "ops.inplace_add(x, u, (2, 0))", "ops.inplace_sub(x, u, (2, 0))", "(ops.inplace_update(x, u, (2, 0)), x)", "x.inplace_update(u, i)",
        "ops.InplaceAdd((0, 1))(x, u)", "ops.InplaceSub((0, 1))(x, u)", "ops.InplaceUpdateV2()(x, (1, 2), u)",
    ], Normal(3, 2), DISTINCT_ROWS, Normal(2, 2), grad=False),
    *make_expression_cases("x, i, u", [
        "ops.scatter(x, 1, i, u)", "x.scatter(-1, i, u)", "x.scatter(axis=1, index=i, src=u)", "x.scatter(1, i, 2.0)", "ops.TensorScatterElements(1)(x, i, u)",
        "ops.TensorScatterElements(1, 'add')(x, i, u)", "ops.ScatterAddWithAxis(1)(x, i, u)",
    ], Normal(2, 4), make_array([[0, 3], [2, 1]], "int32"), Normal(2, 2), grad=False),
    *make_expression_cases("x, u", [
        "ops.select_scatter(x, u[0], 0, -1)", "x.select_scatter(u[:, 0].tile((2,)), 1, 2)", "ops.slice_scatter(x, u, 0, 1, 4, 2)", "x.slice_scatter(u, end=2)",
        "ops.diagonal_scatter(x, u[0, :2], 1)", "x.diagonal_scatter(u[0], -1)",
    ], Normal(4, 3), Normal(2, 3), grad=False),
    *make_expression_cases("x, i", ["ops.index_fill(x, 1, i, 2.0)", "x.index_fill(0, i, Tensor(-1.0))", "ops.IndexFill()(x, Tensor(0, ms.int32), i, Tensor(3.0))"], Normal(3, 4), ROWS, grad=False),
    *make_expression_cases("x, i, u", ["x.index_put([i, i], u, True)", "x.index_put((i[:2], i[1:]), u[:1])", "ops.IndexPut(1)(x, u, [i, i])", "ops.IndexPut()(x, u, [i[:2]])"], Normal(3, 3), ROWS, Normal(3), grad=False),
    *make_expression_cases("x, m, u", ["x.masked_scatter(m, u)", "ops.MaskedScatter()(x, m, u)", "ops.MaskedFill()(x, m, u[0])"], Normal(2, 3), Booleans(2, 3), Normal(6), grad=False),
    *make_operator_cases("UnsortedSegmentSum unsorted_segment_sum UnsortedSegmentMax unsorted_segment_max UnsortedSegmentMin unsorted_segment_min", Normal(4, 2), UNSORTED_IDS, 4),
    *make_operator_cases("UnsortedSegmentProd unsorted_segment_prod", Normal(4, 2), make_array([2, 0, 2, 2], "int32"), 3),
    *make_expression_cases("x, i", ["x.unsorted_segment_max(i, 3)", "x.unsorted_segment_min(i, 3)", "x.unsorted_segment_prod(i, 3)"], Integers(9, 4, 2), UNSORTED_IDS),
    Case("ops.unsorted_segment_sum", Normal(2, 3, 2), Integers(4, 2, 3), 4),
    *make_operator_cases("SegmentSum SegmentMean SegmentMax SegmentMin SegmentProd", Normal(4, 2), SORTED_IDS, grad=False),
    Case("ops.sparse_segment_mean", Normal(3, 2), make_array([2, 0, 1, 1], "int32"), SORTED_IDS, grad=False),
]  # fmt: skip
