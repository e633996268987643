"""Array operations that MindSpore cannot run on a CPU, or gets wrong there, and their results."""

ROW_INDEX, CSR = "(np.arange(3)[:, None], index)", "(x * mask).to_csr()"
COO_COMPONENTS = "*(x * mask).to_coo().to_tuple()"
IN_PLACE = [
    ("x.add_(v, alpha=2)", "x + 2 * v"), ("x.sub_(y)", "x - y"), ("x.mul_(2)", "2 * x"), ("x.div_(p, rounding_mode='floor')", "x // p"),
    ("x.floor_divide_(p)", "x // p"), ("x.remainder_(p)", "x % p"), ("x.clamp_(max=p)", "np.minimum(x, p)"), ("ops.clamp_(x, 0)", "x.clip(0)"),
    ("x.exp_()", "np.exp(x)"), ("x.floor_()", "np.floor(x)"), ("x.copy_(p).log_()", "np.log(p)"), ("x.sigmoid_()", "scipy.special.expit(x)"),
    ("x.sign_()", "np.sign(x)"), ("x.tanh_()", "np.tanh(x)"), ("ops.erfinv_(x.copy_(p))", "scipy.special.erfinv(p)"), ("x.zero_()", "0 * x"),
    ("x.addmm_(square, y, beta=2)", "2 * x + square @ y"), ("x.copy_(ints[0])", "0 * x + ints[0]"), ("x.masked_fill_(mask, 3)", "np.where(mask, 3, x)"),
    ("x.fill_diagonal_(3)", "np.where(np.eye(3, 4), 3, x)"), ("x.masked_scatter_(mask, y)", "replace_items(x, mask, y.ravel()[: mask.sum()])"),
    ("x.index_add_(0, rows, y, alpha=-1)", "replace_items(x, rows, y, np.subtract)"), ("x.index_copy_(1, rows[:2], y[:, :2])", "replace_items(x, np.s_[:, [2, 0]], y[:, :2])"),
    ("x.index_fill_(1, rows, 7)", "replace_items(x, np.s_[:, [2, 0]], 7)"), ("x.index_put_((rows,), v, True)", "replace_items(x, rows, v, np.add)"),
    ("x.index_put_((mask,), v[0], True)", "x + mask * v[0]"), ("x.index_put_([mask], v[0])", "np.where(mask, v[0], x)"),
    ("x.put_(rows, v[:3], True)", "replace_items(x, (0, rows), v[:3], np.add)"), ("x.scatter_(1, index, y)", f"replace_items(x, {ROW_INDEX}, y[:, :2])"),
    ("x.scatter_(1, index, value=2, reduce='multiply')", f"replace_items(x, {ROW_INDEX}, 2, np.multiply)"), ("x.scatter_add_(1, index, y)", f"replace_items(x, {ROW_INDEX}, y[:, :2], np.add)"),
    ("ops.normal_(x, 2, 0)", "0 * x + 2"), ("ops.random_(x, 4, 5)", "0 * x + 4"), ("ops.stop_gradient_(x)", "x"),
]  # fmt: skip
TABLE = [
    *((f"{actual} is x, x", f"True, {expected}") for actual, expected in IN_PLACE),
    ("x.scatter(1, index, y, 'add'), x.scatter_add(1, index, y), x.index_add(0, rows, y), x", f"*[replace_items(x, {ROW_INDEX}, y[:, :2], np.add)] * 2, replace_items(x, rows, y, np.add), x"),
    ("x.index_add(0, rows[0], y[:1]), mask.scatter_add(1, index, ~mask)", f"replace_items(x, 2, y[0], np.add), replace_items(mask, {ROW_INDEX}, ~mask[:, :2], np.logical_or)"),
    ("ops.InplaceUpdate((2, 0))(x, y[:2]), ops.ScatterNonAliasingAdd()(x, rows[:, None], y)", "replace_items(x, [2, 0], y[:2]), replace_items(x, rows, y, np.add)"),
    ("ops.SpaceToBatch(2, [[0, 0], [0, 0]])(batch[None, :, :2])", "batch[:, :2].reshape(2, 1, 2, 2, 2).transpose(2, 4, 0, 1, 3).reshape(4, 2, 1, 2)"),
    ("ops.BatchToSpace(2, [[0, 0], [1, 0]])(v.reshape(4, 1, 1, 1)), ops.BatchToSpaceND([2, 1], [[0, 0], [0, 0]])(v.reshape(2, 1, 2))", "v.reshape(1, 1, 2, 2)[..., 1:], v.reshape(1, 2, 2)"),
    ("ops.BatchToSpaceNDV2()(x.T, Tensor([4]), Tensor([[1, 2]]))", "x.reshape(1, 12)[:, 1:-2]"),
    ("ops.Roll(1, 1)(x), ops.SplitV([1, -1], 1, 2)(x), ops.SparseGatherV2()(x, rows, 1), ops.take(x, index - 2)", "np.roll(x, 1, 1), (x[:, :1], x[:, 1:]), x[:, rows], x.take(index - 2)"),
    ("ops.fills(x, 2), ops.Fills()(ints, 2.0), x.new_full((2,), 3), ops.MoveTo()(ops.move_to(x)), ops.type_as(ints, x), x.pin_memory().to_('CPU')", "0 * x + 2, 0 * ints + 2, np.full(2, 3.0), x, ints * 1.0, x"),
    ("ops.expand_as(v, x), ops.view_as(x, y.T), x.diag(1), x.take(index=index), x.bfloat16().double()", "0 * x + v, x.reshape(4, 3), np.diag(x, 1), x.take(index), x.astype('bfloat16').astype(float)"),
    ("ints.unique(return_counts=True), ops.masked_select(x[:, :1], mask[0])", "np.unique(ints, return_counts=True), x[:, 0].repeat(mask[0].sum())"),
    ("ops.coalesce(Tensor([[1, 0, 1]]), v[:3], Tensor([2]))[:2]", "np.array([[0, 1]]), np.array([v[1], v[0] + v[2]])"),
    ("ops.Coalesce()(Tensor([[1, 0, 1], [1, 2, 0]]), v[:3], Tensor([2, 3]))", "np.array([[0, 1, 1], [2, 0, 1]]), v[[1, 2, 0]], np.array([2, 3])"),
    (f"ops.csr_mv({CSR}, v[:, None]), {CSR}.mm(y.T), ops.csr_reduce_sum({CSR}, 1), {CSR}.sum(0)", "(x * mask) @ v[:, None], (x * mask) @ y.T, (x * mask).sum(1)[:, None], (x * mask).sum(0)[None]"),
    (f"ops.csr_mm({CSR}, y.to_csr(), trans_a=True).to_dense(), {CSR}.mm((x * mask).T.to_csr()).to_dense()", "(x * mask).T @ y, (x * mask) @ (x * mask).T"),
    (f"({CSR} * v).to_dense(), ops.csr_div({CSR}, p).to_dense(), ops.SparseDenseCwiseDiv()({COO_COMPONENTS}, p)", "x * mask * v, x * mask / p, (x / p)[mask]"),
    (f"ops.make_sparse_tensor({COO_COMPONENTS}).to_dense(), ops.make_row_tensor(rows, x, (5, 4)).values", "x * mask, x"),
    ("ops.SparseSegmentMean()(x, rows, Tensor([0, 0, 1]))", "np.stack([(x[2] + x[0]) / 2, x[2]])"),
]  # fmt: skip
