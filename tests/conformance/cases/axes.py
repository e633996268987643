"""Moving and cutting axes, diagonals and bands, selection, and distinct elements."""

from tests.conformance.case import (
    Case,
    Normal,
    make_array,
    make_expression_cases,
)

RUNS, BAND = make_array([3, 3, 1, 3, 2, 2], "int32"), "Tensor([-1, 2], ms.int32)"
CASES = [
    *make_expression_cases("x", [
        "ops.narrow(x, 1, 1, 2)", "x.narrow(-1, 2, 3)", "ops.tensor_split(x, 3, 2)", "x.tensor_split((1, 9), 1)", "ops.vsplit(x, 2)", "ops.hsplit(x, [1, 2])", "ops.dsplit(x, 2)",
        "x.vsplit([1])", "x.hsplit(3)", "x.dsplit((2, 4))", "ops.movedim(x, 0, -1)", "ops.moveaxis(x, (0, 2), (1, 0))", "x.movedim(2, 0)", "x.moveaxis([1], [0])",
        "ops.swapdims(x, 0, 2)", "x.swapdims(-1, 1)", "x.mT", "ops.t(x[0])", "ops.ravel(x)", "ops.fliplr(x)", "ops.flipud(x)", "x.fliplr()", "x.flipud()", "ops.reverse(x, (0, 2))", "x.reverse([1])",
        "ops.rot90(x, 1, (0, 2))", "x.rot90(2, [1, 2])", "x.rot90(-1, (2, 1))", "x.rot90(4, (0, 1))", "x.resize(7, 5)", "x.resize((2, 2))", "x.sum_to_size(3, 1)",
        "x.reverse_sequence(Tensor([3, 1]), 2)", "ops.ConjugateTranspose()(x, (2, 0, 1))", "ops.deepcopy(x)", "ops.IdentityN()([x, x[0]])", "ops.StopGradient()(x) * x", "ops.Tril(1)(x)", "ops.Triu(-1)(x)",
        "ops.SpaceToBatchND([3, 2], [[0, 0], [1, 0]])(x)", "ops.space_to_batch_nd(x, 2, [[2, 1]])", "ops.batch_to_space_nd(x, [2], [[1, 2]])",
        "ops.PadV3()(x, Tensor([1, 2, 0, 1]), Tensor(2.0))", "ops.PadV3('edge')(x, Tensor([1, 2]))", "ops.PadV3('constant', False)(x, Tensor([1, 2, 0, 1]), Tensor(0.0))",
        "ops.diag_embed(x)", "ops.diag_embed(x, -2, 2, 0)", "ops.matrix_band_part(x, 1, 0)", "ops.MatrixBandPart()(x, -1, 1)", "x.gather_nd(Tensor([[1, 2]]))", "ops.index_select(x, -1, Tensor([4, 0, 4]))",
        "x.take(Tensor([[-1, 40], [3, 7]]))", "x.take(Tensor([4, -5]), 1, 'wrap')", "x.where(x > 0, x * 2)", "x.top_k(2)", "ops.mirror_pad(x, Tensor([[0, 0], [1, 2], [2, 0]]), 'REFLECT')", "x.masked_select(x[0] > 0)",
    ], Normal(2, 3, 5)),
    *make_expression_cases("x", [
        "ops.dyn_shape(x)", "ops.TensorShape()(x)", "ops.numel(x)", "x.ndimension()", "x.nelement()", "ops.is_tensor(x)", "ops.is_nonzero(x[0, :1])", "ops.eps(x)", "ops.Eps()(x.half())",
        "x.type()", "x.type(ms.int32)", "x.short()", "x.abs().byte()", "x.is_signed()", "round(x)", "ops.ParallelConcat()((x[:1], x[1:2]))",
        "x.argwhere()", "ops.argwhere(x > 0)", "ops.NonZero()(x > 0)", "x.fill_diagonal(9.0)", "ops.FillDiagonal(2.0, True)(x)", "ops.FillV2()((2, 1), x[0, 0])",
        "ops.expand(x[:1], Tensor([3, -1]))", "ops.Expand()(x[:, :1], Tensor([5, 3]))", "x.stride()", "x.stride(0)", "x.is_contiguous()", "x.value()", "x.data", "x.new_empty((2, 1)).shape",
    ], Normal(5, 2), grad=False),
    *make_expression_cases("x, y", [
        "ops.hstack([x, y])", "ops.hstack((x[None], y[None]))", "ops.vstack([x, y])", "ops.row_stack([x, y[None]])", "ops.dstack([x, y])", "ops.column_stack([x, y[:, None]])",
        "ops.atleast_1d([x[0], y])", "ops.atleast_2d(x)", "ops.atleast_3d((x, y[None], x[0]))", "ops.cartesian_prod(x, y)", "ops.combinations(x)", "ops.combinations(x, 2, True)",
        "ops.block_diag(x, y[:, None], x[0])", "ops.diag(x)", "ops.Diag()(ops.vstack([x, y]))", "x.diag()", "ops.diagflat(x, -1)", "x[None].diagflat(2)",
    ], Normal(3), Normal(3)),
    *[Case(f"lambda x: ops.matrix_diag_part(x, {BAND}, Tensor(9.0), '{align}')", Normal(2, 3, 4)) for align in ("RIGHT_LEFT", "LEFT_RIGHT", "LEFT_LEFT", "RIGHT_RIGHT")],
    *make_expression_cases("x", [
        f"ops.matrix_diag(x, {BAND})", f"ops.matrix_diag(x, {BAND}, 3, 5, 7, 'LEFT_RIGHT')", "ops.matrix_diag(x, 1)", "ops.matrix_diag(x, -1, num_cols=3)",
        "ops.MatrixDiagV3()(x, Tensor(0, ms.int32), Tensor(4, ms.int32), Tensor(-1, ms.int32), Tensor(1.0))", "ops.MatrixDiagPartV3()(x, Tensor(-1, ms.int32), Tensor(0.0))",
    ], Normal(2, 4, 3), grad=False),
    *make_expression_cases("x, d", [f"ops.matrix_set_diag(x, d, {BAND})", "ops.matrix_set_diag(x, d[0], 1)", f"ops.MatrixSetDiagV3('LEFT_LEFT')(x, d, {BAND})"], Normal(3, 4), Normal(4, 3), grad=False),
    *make_expression_cases("x", [
        "ops.unique_consecutive(x)", "ops.unique_consecutive(x, True, True)", "x.unique_consecutive(return_counts=True)", "ops.UniqueConsecutive(True, True, 0)(x.reshape(3, 2) // 9)",
        "ops.unique_with_pad(x, 7)", "ops.UniqueWithPad()(x, -1)", "x.unique_with_pad(0)", "ops.ListDiff()(x, x[:1])", "ops.UnravelIndex()(x, Tensor([2, 3], ms.int32))",
        "ops.sequence_mask(x)", "ops.sequence_mask(x.reshape(2, 3), 2)", "ops.DataFormatDimMap()(x - 3)", "ops.DataFormatVecPermute()(x[2:])", "(x - 1).choose([x, x * 2])", "x.choose([x, x * 2, -x], 'wrap')",
        "ops.tril_indices(3, 4, 1)", "ops.triu_indices(3, 4, -1, dtype=ms.int32)", "ops.TrilIndices(3, 2)()", "ops.TriuIndices(2, 3, 1)()", "ops.InvertPermutation()((2, 0, 1))",
        "ops.RaggedRange(ms.int32)(x, x * 2 - 2, x[::-1] * 2 - 5)", "ops.logspace(-1.0, 2.0, 5)", "ops.LogSpace(4, 2)(Tensor(0.0), Tensor(3.0))",
    ], RUNS, grad=False),
    *make_expression_cases("x", [
        "x.hardshrink()", "x.soft_shrink(0.2)", "x.unfold((2, 3), 1, (1, 0), 2)", "x[0].fold(Tensor([3, 4]), 2, padding=(0, 1), stride=(2, 1))", "x.col2im(Tensor([3, 4], ms.int32), [2, 2], [1, 1], [0, 1], [2, 1])",
        "ops.pad(x, (2, -1, -1, 1), 'circular')", "G.SliceGrad()(x[..., :2], x, (0, 0, 0, 1), (1, 2, 4, 2))", "G.StridedSliceGrad(end_mask=2)(x, (1, 5, 4, 5), (0, 1, 0, 0), (1, 0, 4, 5), (1, 2, 1, 1))",
        "G.GatherDGradV2()(x[0, 0], 0, Tensor([[1, 3], [1, 0]]), x[0, 1, :2, :2])", "ops.operations._inner_ops.TensorCopySlices()(x[0, 0], x[0, 1, :2], (1, 0), (3, 5), (1, 1))",
        "ops.operations.array_ops.ConcatOffsetV1()(Tensor(1, ms.int32), (Tensor([2, 3], ms.int32), Tensor([2, 4], ms.int32), Tensor([2, 1], ms.int32)))",
    ], Normal(1, 2, 4, 5), grad=False),
    *make_expression_cases("x, y", ["x.copy().add_(y)", "x.copy().sub_(y, alpha=2)", "x.copy().mul_(y)", "(x.copy_(y), x)", "(x.set_(y, 1, (2, 2), (2, 1)), x)"], Normal(2, 3), Normal(2, 3), grad=False),
]  # fmt: skip
