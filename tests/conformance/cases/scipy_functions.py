"""`mindspore.scipy`. tests/numpy/test_scipy.py tests the minimizers."""

from tests.conformance.case import Case, Normal, make_array

POSITIVE_DEFINITE = make_array([[4, 1, -1], [1, 3, 0.5], [-1, 0.5, 5]])


def make_cases(module, bodies, *inputs, **options):
    """Return one case for each body, in which `m` is a module of `mindspore.scipy`."""
    prefix = (
        f"lambda a, b, m=__import__('importlib').import_module(ms.__name__ + '.scipy').{module}"
    )
    return [Case(f"{prefix}: {body}", *inputs, **options) for body in bodies]


CASES = [
    *make_cases("linalg", [
        "(m.block_diag(a, b[0], b), m.block_diag(b[0, 0]))", "(m.inv(a), m.inv(a.int()), m.det(a))",
        "(m.solve_triangular(a, b), m.solve_triangular(a, b[:, 0], 'T', True, True), m.solve_triangular(a.int(), b.int(), 2))",
    ], POSITIVE_DEFINITE, Normal(3, 2)),
    *make_cases("linalg", [
        "(m.cholesky(a), m.cholesky(a, True), m.cholesky(a.int()), m.cho_factor(a))", "(m.cho_solve(m.cho_factor(a), b), m.cho_solve(m.cho_factor(a, True), b[:, 0]))",
        "([abs(t) for t in m.eigh(a)], m.eigh(a.triu(), lower=False, eigvals_only=True))", "(m.lu_factor(a[::-1]), m.lu(a[::-1]))", "m.lu(b.T)",
        "(m.lstsq(b, a), m.lstsq(b, a[0], driver='gelsd'), m.lstsq(b, a, driver='gels'))",
    ], POSITIVE_DEFINITE, Normal(3, 2), grad=False),
    *make_cases("fft", [
        "(m.dct(a, norm='ortho'), m.dct(a, 2, 5, 0, 'ortho'))", "(m.idct(a, norm='ortho'), m.idct(a, 2, 2, 0, 'ortho'), m.dct(a), m.idct(a))",
        "(m.dctn(a, norm='ortho'), m.idctn(b, 2, (2, 3), (1, 0), 'ortho'))",
    ], Normal(3, 4), Normal(3, 2)),
    *make_cases("optimize", ["(m.linear_sum_assignment(a, False), m.linear_sum_assignment(b, True), m.linear_sum_assignment(a, True, Tensor(2)))"], Normal(3, 4), Normal(3, 2), grad=False),
]  # fmt: skip
