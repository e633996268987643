"""Gather, scatter, sorting, padding and bounding boxes."""

from tests.conformance.case import (
    Case,
    Integers,
    Normal,
    make_array,
    make_expression_cases,
    make_operator_cases,
)
from tests.conformance.shared_inputs import TIED_VALUES

BOXES, OTHER_BOXES = (
    make_array([[0, 0, 4, 4], [2, 2, 8, 6], [3, 1, 9, 7]]),
    make_array([[1, 1, 3, 5], [9, 9, 10, 10], [0, 0, 4, 4]]),
)
CASES = [
    *make_expression_cases("x, i", ["ops.GatherD()(x, 1, i)", "ops.gather_elements(x, -1, i)", "ops.gather_d(x, 1, i)", "x.gather_elements(1, i)"], Normal(3, 4), Integers(4, 3, 2)),
    *make_operator_cases("GatherNd gather_nd", Normal(3, 3, 2), Integers(3, 2, 2, 2)),
    *make_expression_cases("x, i", ["ops.ScatterNd()(i, x, (3, 3, 2))", "ops.scatter_nd(i, x, (4, 3, 2))"], Normal(5, 2), Integers(3, 5, 2)),
    *make_operator_cases("TensorScatterUpdate tensor_scatter_update", Normal(3, 3), make_array([[0, 1], [2, 2]], "int32"), Normal(2)),
    *make_expression_cases("x, i, u", ["ops.tensor_scatter_elements(x, i, u, 1)", "ops.tensor_scatter_elements(x, i, u, 1, 'add')"], Normal(2, 4), make_array([[0, 3], [2, 1]], "int32"), Normal(2, 2), grad=False),
    *make_expression_cases("x", [
        "ops.Sort(0, True)(x)", "ops.sort(x)", "x.sort(0)", "ops.TopK()(x, 2)", "ops.top_k(x, 3)", "ops.topk(x, 2, 0, False)", "x.topk(1)",
        "ops.StridedSlice()(x, (0, 1), (3, 4), (2, 1))", "x.index_select(1, Tensor([3, 0]))", "x.select(x > 0, 1.0)",
    ], Normal(3, 4)),
    *make_operator_cases("Sort", TIED_VALUES), Case("lambda x: ops.TopK()(x, 2)", TIED_VALUES),
    *make_expression_cases("x", ["ops.StridedSlice(1, 2, 0, 0, 4)(x, (1, 2, 1), (2, 0, 2), (1, -1, 1))", "ops.strided_slice(x, (0, 0, 1), (0, 0, 3), (1, 1, 1), ellipsis_mask=1, new_axis_mask=2)"], Normal(2, 3, 4), grad=False),
    *make_expression_cases("x", [
        "ops.Pad(((0, 1), (2, 0), (1, 1)))(x)", "ops.pad(x, (1, 2, 0, 1), value=3.0)", "ops.pad(x, (2, 1), 'replicate')", "ops.pad(x, (1, 2), 'reflect')",
        "ops.MirrorPad('SYMMETRIC')(x, Tensor([[0, 0], [1, 2], [2, 0]]))", "nn.Pad(((0, 0), (1, 1), (0, 2)), 'REFLECT')(x)", "nn.Pad(((1, 0), (0, 0), (0, 2)))(x)",
        "nn.ConstantPad2d((1, 0, 2, 1), 0.5)(x)", "nn.ZeroPad2d(1)(x)", "nn.ReflectionPad2d((1, 2, 0, 1))(x)",
        "ops.ReverseV2((0, 2))(x)", "ops.flip(x, (1,))", "x.flip((0,))", "ops.ReverseSequence(2, 0)(x, Tensor([3, 1]))", "ops.reverse_sequence(x, Tensor([1, 2, 2]), 0, 1)",
        "ops.repeat_elements(x, 2, 1)", "ops.repeat_interleave(x, 2, 2)", "x.repeat_interleave([1, 2], 0)",
        "ops.tril(x, 1)", "ops.triu(x, -1)", "x.tril()", "x.triu(1)", "ops.diagonal(x, 1, 1, 2)", "x.diagonal()", "x.trace(0, 1, 2)", "ops.DiagPart()(x[0, :, :3])",
        "ops.Unstack(1)(x)", "ops.unstack(x, -1)", "ops.unbind(x)", "ops.chunk(x, 2, 1)", "x.chunk(3, 2)", "ops.unsqueeze(x, 1)",
        "x[0].t()", "x[0].H", "x.reshape_as(x.T)", "x[:, :1].expand(Tensor([2, 5, 4]))", "x.contiguous()", "ops.mixed_precision_cast(ms.float16, (x, Tensor(1)))",
    ], Normal(2, 3, 4)),
    *make_expression_cases("x", ["ops.pad(x, (-1, 2))", "x.fill(2.0)", "x.new_ones((2,))", "x.new_zeros((3,))", "x.round()", "ops.full_like(x, 3)"], Normal(2, 3), grad=False),
    *make_expression_cases("x", ["ops.rank(x)", "ops.Rank()(x)", "ops.size(x)", "ops.Size()(x)", "x.strides", "ops.tuple_len(x.shape)"], Normal(2, 3), grad=False),
    *make_expression_cases("x", ["ops.DepthToSpace(2)(x)", "ops.pixel_shuffle(x, 2)", "nn.PixelShuffle(2)(x)"], Normal(1, 8, 2, 3)),
    Case("lambda x: (ops.pixel_shuffle(x, 2), ops.pixel_shuffle(x[0, 1], 2))", Normal(1, 2, 4, 1, 2), grad=False),
    *make_expression_cases("x, y", ["ops.Meshgrid('ij')((x, y))", "ops.meshgrid(x, y)"], Normal(2), Normal(3), grad=False),
    *(Case(f"lambda: {body}") for body in (
        "ops.Eye()(2, 3, ms.int32)", "ops.eye(2)", "ops.LinSpace()(Tensor(1.0), Tensor(2.0), 4)", "ops.linspace(0, 1, 3)", "ops.range(1, 7, 2)",
        "ops.Range()(Tensor(0, ms.int32), Tensor(5, ms.int32), Tensor(2, ms.int32))", "ops.ScalarToTensor()(2, ms.int32)", "ops.TupleToArray()((1.5, 2.0))",
        "ops.ScalarCast()(2.5, ms.int64)", "ops.scalar_cast(2.5, ms.int64)",
    )),
    Case("nn.OneHot(0, 4, 2.0, -1.0)", Integers(4, 3)), Case("nn.EmbeddingLookup(5, 3, target='DEVICE', sparse=False)", Integers(5, 2, 2)),
    Case("ops.IOU()", BOXES[:2], OTHER_BOXES, grad=False), Case("ops.IOU('iof')", BOXES[:2], OTHER_BOXES, grad=False),
    Case("ops.BoundingBoxEncode((0.1, 0.0, 0.2, 0.0), (0.5, 0.2, 1.0, 2.0))", BOXES, OTHER_BOXES, grad=False),
    Case("ops.BoundingBoxDecode((7, 30), stds=(0.5, 0.5, 3.0, 3.0))", BOXES, Normal(3, 4), grad=False),
    Case("ops.CheckValid()", make_array([[0, 0, 4, 4], [0, 0, 9, 4], [0, 0, 4, 9], [0, 0, 10, 7], [-1, 0, 1, 1]]), make_array([8, 10, 1])),
    Case("ops.NMSWithMask(0.3)", make_array([[0, 0, 4, 4, 0.5], [1, 1, 4, 4, 0.9], [9, 9, 10, 10, 0.7], [0, 0, 3, 2, 0.1], [3, 3, 6, 6, 0.8]]), grad=False),
]  # fmt: skip
