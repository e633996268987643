"""Calls of the Tensor methods that no conformance case makes on `x`, and their results in NumPy."""

GRAM, FACTOR = "square @ square.T", "np.linalg.cholesky(square @ square.T)"
TABLE = [
    ("x.addcdiv(y, p, value=2), x.angle(), x.real(), x.fmin(y), x.mH, x.cov()", "x + 2 * y / p, np.angle(x), x, np.fmin(x, y), x.T, np.cov(x)"),
    ("(lambda x: (x.bitwise_not(), x.byte(), x.unique()))(ints), (lambda x: x.bincount().long())(ints[0])", "(~ints, ints.astype('u1'), np.unique(ints)), np.bincount(ints[0])"),
    ("(lambda x: (x.mvlgamma(1), x.log_()))(p), (lambda x: x.erfinv_())(y.tanh())", "(scipy.special.gammaln(p), np.log(p)), scipy.special.erfinv(np.tanh(y))"),
    ("(lambda x: (x.addmv(y.T, square[0]), x.ger(p[0]), x.outer(p[0]), x.diagflat(1), x.fills(2)))(v)", "v + y.T @ square[0], *[np.outer(v, p[0])] * 2, np.diagflat(v, 1), 0 * v + 2"),
    (f"(lambda x: (x.cholesky(), x.det(), x.matrix_determinant(), x.logdet(), x.slogdet(), x.log_matrix_determinant(), x.matrix_power(2)))({GRAM})", f"{FACTOR}, *[np.linalg.det({GRAM})] * 2, np.linalg.slogdet({GRAM})[1], *[np.linalg.slogdet({GRAM})] * 2, np.linalg.matrix_power({GRAM}, 2)"),
    (f"(lambda x: x.cholesky_inverse())(({GRAM}).cholesky()), x.cholesky_solve(({GRAM}).cholesky())", f"np.linalg.inv({GRAM}), np.linalg.solve({GRAM}, x)"),
    ("(lambda x, b: x.lstsq(b))(square, x), x.triangular_solve(square)[0], x.lu_solve(square.triu(), Tensor([1, 2, 3], ms.int32))", "np.linalg.solve(square, x), *[np.linalg.solve(np.triu(square), x)] * 2"),
    ("(lambda x: (x.eigvals().sum().real(), x.qr(), x.svd(compute_uv=False), x.geqrf()))(square)", "square.trace(), np.linalg.qr(square), np.linalg.svdvals(square), scipy.linalg.qr(square, mode='raw')[0]"),
    ("(lambda x, tau: (x.orgqr(tau), x.ormqr(tau, y)))(*square.geqrf())", "np.linalg.qr(square)[0], np.linalg.qr(square)[0] @ y"),
    ("x.kthvalue(1)[0], x.quantile(0.25, 1), x.nanquantile(0.25, 1), (lambda x: x.searchsorted(y).long())(v.sort()[0])", "x.min(1), *[np.quantile(x, 0.25, 1)] * 2, np.sort(v).searchsorted(y)"),
    ("x.uniform(2, 2), x.uniform_(3, 3).copy(), x.random_(1, 2).copy(), x.bernoulli(), x.bernoulli_(0).copy(), x.exponential_().min() >= 0", "0 * x + 2, 0 * x + 3, 0 * x + 1, 0 * x + 1, 0 * x, np.True_"),
    ("(lambda x: (x.multinomial(2).long(), x.random_categorical(2)))(Tensor([[0.0, 1e4]]))", "np.ones((1, 2), int), np.ones((1, 2), int)"),
    ("x.to_coo().to_dense(), x.to_csr().to_dense(), x.move_to('CPU'), x.to_('CPU'), (lambda x: x.fold((3, 4), 1))(x.reshape(1, 1, 12))", "x, x, x, x, x[None, None]"),
    ("x.has_init, x.is_init(), x.is_meta, x.is_pinned(), x.is_shared(), x.const_arg, x.set_const_arg() is x, x.flush_from_cache() is None", "*[False] * 6, True, True"),
    ("x.storage_offset(), x.untyped_storage().nbytes(), x.storage().device == x.device, x.data_ptr() == x.copy().data_ptr()", "0, 96, True, False"),
]  # fmt: skip
