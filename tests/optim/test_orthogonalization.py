"""The Newton-Schulz iteration on the Gram matrices of preconditioned gradients."""

import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from jax import lax

from jaxms_optim import _orthogonalization

SIZE = 32


def multiply_in_tf32(a, b):
    return lax.reduce_precision(a, 8, 10) @ lax.reduce_precision(b, 8, 10)


@jax.jit
def orthogonalize_in_tf32(gradient, inverse):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(_orthogonalization, "multiply_matrices", multiply_in_tf32)
        update = multiply_in_tf32(gradient, inverse)[None]
        gram = _orthogonalization.compute_gram_matrix(gradient[None], update)
        root = _orthogonalization.compute_inverse_root(gram)
        return _orthogonalization.apply_inverse_root(root.matrix, update)[0]


@given(st.integers(1, SIZE), st.floats(0, 3), st.integers(-12, 12), st.integers(0, 999))
def test_update_is_a_bounded_descent_direction_in_tf32(rank, decades, exponent, seed):
    rng = np.random.default_rng(seed)
    basis = np.linalg.qr(rng.standard_normal((SIZE, SIZE)))[0]
    eigenvalues = np.geomspace(1, 0.01, SIZE)
    left = rng.standard_normal((2 * SIZE, rank)) * np.logspace(0, -decades, rank)
    gradient = left @ rng.standard_normal((rank, SIZE)) * 10.0**exponent

    inverse = basis / eigenvalues @ basis.T
    update = np.float64(orthogonalize_in_tf32(np.float32(gradient), np.float32(inverse)))
    assert np.vdot(update, gradient) > 0
    assert 0.5 < np.linalg.norm(update @ basis * np.sqrt(eigenvalues), 2) < 2
