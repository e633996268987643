"""Products, distances and linear algebra. Factors are compared where they are unique."""

from tests.conformance.case import Case, Integers, Normal, make_array, make_expression_cases

POSITIVE_DEFINITE = make_array([[4, 1, -1], [1, 3, 0.5], [-1, 0.5, 5]])
INVERTIBLE = make_array([[1, 4, -1], [3, 0.5, 1], [-1, 1, 2]])

CASES = [
    *make_expression_cases("x, a, b", [
        "(ops.addmm(x, a[0], b[0], beta=0.5, alpha=2), x.addmm(a[0], b[0]))", "(ops.baddbmm(x, a, b, 2, 0.5), x.baddbmm(a, b))", "(ops.addbmm(x, a, b, alpha=3), x.addbmm(a, b))",
        "(ops.addmv(x[0], a[0], b[0, :, 0], beta=2), x[0].addmv(a[0], a[1, 0]), ops.mv(x, x[0]))", "(ops.addr(x, x[0], x[1], alpha=2), x.addr(x[0], x[1]))",
        "(ops.mm(x, a[0]), ops.outer(x[0], a[0, 0]), x[0].outer(x[1]))", "(ops.ger(x[0], a[0, 0]), x[0].ger(x[1]), ops.Ger()(x[0], x[1]))", "(ops.inner(a, a[0]), x.inner(x[0, 0]))",
        "(a.dot(b), x.dot(x))", "(ops.vecdot(a, a[0]), ops.vecdot(x, x, axis=0))", "(ops.batch_dot(a, b), ops.batch_dot(a, b, (1, 2)), ops.batch_dot(a[:, 0], b), ops.batch_dot(x, x))",
        "ops.kron(x, a)", "(ops.cross(x, x.T), x.cross(x * x, 1), ops.Cross()(b, b * b))", "ops.vander(x[0], 4)", "(ops.cosine_similarity(a, a * a), ops.cosine_similarity(x, x[0:1], -1))",
        "(ops.cdist(a, b.swapaxes(1, 2)), ops.cdist(x, x.T, 1.0), ops.Cdist(3.0)(x, x.T))", "(ops.pdist(x), ops.Pdist(1.0)(x))", "(ops.dist(x, x.T + 1), ops.dist(x, x[0], 3))",
        "(ops.matrix_norm(a), ops.matrix_norm(a, 1, (0, 1), True), ops.matrix_norm(x, 'nuc'), ops.matrix_norm(x, -2))", "(ops.vector_norm(a), ops.vector_norm(a, 3, (0, 2), True), ops.vector_norm(x, 0))",
        "(ops.trace(x), ops.Trace()(a[0]))", "(ops.adjoint(a), x.adjoint())",
    ], Normal(3, 3), Normal(2, 3, 4), Normal(2, 4, 3)),
    *make_expression_cases("x", ["(ops.vander(x[0]), ops.kron(x, x), ops.trace(x), ops.outer(x[0], x[1]), ops.cross(x, x.T))", "ops.addr(x, x[0], x[1], beta=2.5)"], Integers(5, 3, 3)),
    *make_expression_cases("a, b", [
        "(ops.det(a), a.det(), ops.MatrixDeterminant()(a))", "(ops.slogdet(a)[::-1], a.slogdet(), ops.LogMatrixDeterminant()(a))", "(ops.logdet(-a), (-a).logdet(), a.logdet())",
        "(ops.matrix_power(a, 3), a.matrix_power(-2), ops.MatrixPower(0)(a))", "(ops.MatrixInverse()(a), ops.MatrixInverse(True)(a))",
        "(ops.matrix_solve(a, b), ops.MatrixSolve(True)(a, b))", "(ops.MatrixTriangularSolve()(a, b), ops.MatrixTriangularSolve(False, True)(a, b))",
        "(ops.pinv(b), ops.pinv(a, rtol=0.8), ops.pinv(a, atol=2.5))", "(ops.svd(b, compute_uv=False), ops.Svd(compute_uv=False)(a))",
        "[t.abs() for t in (*ops.svd(b), *a.svd(True), *ops.Svd()(b.T))]",
    ], INVERTIBLE, Normal(3, 2)),
    *make_expression_cases("a, b", [
        "(ops.cond(a), ops.cond(a, 1), ops.cond(a[None], 'fro'))", "(ops.qr(b), b.qr(False), ops.Qr()(a))", "(ops.geqrf(b), a.geqrf(), ops.Geqrf()(b.T))",
        "(ops.orgqr(*ops.geqrf(b)), a.orgqr(b[:, 0]), ops.Orgqr()(b, b[0]))", "(ops.lstsq(a, b), b.lstsq(a), ops.Lstsq()(b.T, b[:2]))",
        "[t.real().sort()[0] for t in (ops.eigvals(a), ops.eig(a)[0], ops.Eig()(a)[0])]", "ops.ComplexAbs()(ops.eig(a)[1]).sort()[0]",
        "(ops.lu_solve(b, a, Tensor([2, 3, 3], ms.int32)), b.lu_solve(a, Tensor([1, 2, 3], ms.int32)), ops.LuSolve()(b, a, Tensor([3, 2, 3], ms.int32)))",
        "(ops.lu_unpack(a, Tensor([2, 3, 3], ms.int32)), ops.LuUnpack()(b, Tensor([3, 2], ms.int32)))",
    ], INVERTIBLE, Normal(3, 2), grad=False),
    *make_expression_cases("a, b", [
        "(ops.cholesky(a), a.cholesky(True), ops.Cholesky()(a))", "(ops.cholesky_solve(b, ops.cholesky(a)), b.cholesky_solve(a.cholesky(True), True), ops.CholeskySolve()(b, a.tril()))",
        "(ops.cholesky_inverse(a.cholesky()), a.triu().cholesky_inverse(True), ops.CholeskyInverse()(a.tril()))",
    ], POSITIVE_DEFINITE, Normal(3, 2), grad=False),
    Case("lambda a: ops.pinv(a, hermitian=True)", POSITIVE_DEFINITE, grad=False),
]  # fmt: skip
