"""The minimizers of `jaxms.scipy` on problems with known solutions, and solvers against SciPy."""

import numpy as np
import pytest
import scipy.fft
import scipy.optimize

from jaxms import Tensor
from jaxms.scipy import fft, linalg, optimize

MATRIX = np.random.default_rng(0).standard_normal((3, 3))


def compute_rosenbrock(x, scale=100):
    return scale * (x[1] - x[0] ** 2) ** 2 + (1 - x[0]) ** 2


@pytest.mark.parametrize("method", ["BFGS", "LBFGS"])
def test_minimize_finds_the_minimum_of_rosenbrock(method):
    start = Tensor(np.zeros(2))
    result = optimize.minimize(compute_rosenbrock, start, (10,), method, options={"gtol": 1e-8})
    assert (result.success, result.status) == (True, 0)
    np.testing.assert_allclose(result.x.numpy(), [1, 1], atol=1e-7)


def test_minimize_reports_the_iteration_limit():
    start, options = Tensor(np.zeros(2)), {"maxiter": 2}
    result = optimize.minimize(compute_rosenbrock, start, method="BFGS", options=options)
    assert (result.success, result.status, result.nit) == (False, 1, 2)


def test_minimize_rejects_an_argument_that_it_would_ignore():
    with pytest.raises(NotImplementedError, match="'bounds'"):
        optimize.minimize(compute_rosenbrock, Tensor([0.0, 0.0]), method="BFGS", bounds=[(0, 1)])


@pytest.mark.slow
def test_lagrange_method_stops_at_the_constraint():
    result = optimize.minimize(
        lambda x: (x - 2).square().sum(),
        Tensor([0.0, 0.0]),
        method="Lagrange",
        constraints=[lambda x: x.sum() - 2],
        tol=[1e-3],
        options={"steps": 100},
    )
    assert result.succeeded
    # The point may violate the constraint by `tol`.
    np.testing.assert_allclose(result.best_value, [1, 1], atol=2e-3)


def test_line_search_equals_scipy():
    start, direction = np.zeros(2), np.array([1.0, 0.5])
    expected = scipy.optimize.line_search(
        scipy.optimize.rosen, scipy.optimize.rosen_der, start, direction
    )
    result = optimize.line_search(compute_rosenbrock, Tensor(start), Tensor(direction))
    assert not result.failed
    np.testing.assert_allclose([result.a_k, result.f_k], [expected[0], expected[3]], rtol=1e-10)


@pytest.mark.parametrize("trans", [0, 1])
def test_lu_solve_solves_the_system(trans):
    solution = linalg.lu_solve(linalg.lu_factor(Tensor(MATRIX)), Tensor(MATRIX[0]), trans)
    expected = np.linalg.solve(MATRIX.T if trans else MATRIX, MATRIX[0])
    np.testing.assert_allclose(solution.numpy(), expected, atol=1e-12)


@pytest.mark.parametrize("norm", ["backward", "forward"])
def test_cosine_transforms_equal_scipy(norm):
    for name in ("dct", "idct"):
        actual = getattr(fft, name)(Tensor(MATRIX), n=4, norm=norm).numpy()
        expected = getattr(scipy.fft, name)(MATRIX, n=4, norm=norm)
        np.testing.assert_allclose(actual, expected, atol=1e-12)
