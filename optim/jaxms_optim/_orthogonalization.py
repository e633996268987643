"""Orthogonalization by the inverse square root of a Gram matrix.

X·(XᵀX)^-½ is the polar factor of X. The iteration runs on the small matrix XᵀX alone, so it needs
two products with X in all, and layers of different shapes can share it.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

RELATIVE_SHIFT = 1e-4
"""Added to the eigenvalues of a Gram matrix of unit norm, so that noise is not amplified."""

# Each step maps a singular value x to a·x + b·x³ + c·x⁵, the minimax approximation of 1 on the
# previous step's range. Together they map [0.01, 1.02]
# into [0.71, 1.29].
_COEFFICIENTS = ((7.9424, -22.2873, 15.8239), (3.6168, -2.6555, 0.5127), (2.6681, -1.9508, 0.4363))


class InverseRoot(NamedTuple):
    """The inverse square root of a Gram matrix, and the L2 norm of that matrix's eigenvalues."""

    matrix: Array
    gram_norm: Array


def get_step_precision() -> lax.Precision | None:
    """Return the precision of the products in every step: by default TF32 on a GPU."""
    return None if jax.default_matmul_precision.value else lax.Precision.HIGH


def multiply_matrices(a: Array, b: Array) -> Array:
    return jnp.matmul(a, b, precision=get_step_precision())


def compute_safe_rsqrt(x: Array) -> Array:
    """Return 1/√x, or 0 where `x` is not positive."""
    return jnp.where(x > 0, lax.rsqrt(x), 0)


def is_tall(x: Array) -> bool:
    return x.shape[-2] >= x.shape[-1]


def compute_gram_matrix(dual: Array, x: Array) -> Array:
    """Return the smaller of dualᵀ·x and x·dualᵀ."""
    return multiply_matrices(dual.mT, x) if is_tall(x) else multiply_matrices(x, dual.mT)


def compute_inverse_root(gram: Array) -> InverseRoot:
    """Approximate (gram + RELATIVE_SHIFT·norm·I)^-½, for `gram` of shape [count, size, size].

    This is the coupled Newton-Schulz iteration, which does not require symmetry.
    """
    # Dividing by the trace first keeps the squares within the dtype's range.
    trace = jnp.trace(gram, axis1=1, axis2=2)[:, None, None]
    gram /= jnp.where(trace > 0, trace, jnp.inf)
    norm = jnp.sqrt(jnp.abs((gram * gram.mT).sum((1, 2), keepdims=True)))
    identity = jnp.eye(gram.shape[-1], dtype=gram.dtype)[None]
    root, inverse_root = gram / jnp.where(norm > 0, norm, 1) + RELATIVE_SHIFT * identity, identity
    for step, (a, b, c) in enumerate(_COEFFICIENTS):
        product = multiply_matrices(inverse_root, root) if step else root
        factor = a * identity + b * product + c * multiply_matrices(product, product)
        root = multiply_matrices(root, factor)
        inverse_root = multiply_matrices(factor, inverse_root) if step else factor
    # The iteration diverges if rounding has made an eigenvalue negative. The step is then the
    # preconditioned one.
    is_bounded = jnp.square(inverse_root).mean(-1).sum(-1) < 100 / RELATIVE_SHIFT
    inverse_root = jnp.where(is_bounded[:, None, None], inverse_root, identity)
    return InverseRoot(inverse_root * compute_safe_rsqrt(trace * norm), trace * norm)


def apply_inverse_root(inverse_root: Array, x: Array) -> Array:
    """Multiply `x` on the side on which `compute_gram_matrix` is taken."""
    return multiply_matrices(x, inverse_root) if is_tall(x) else multiply_matrices(inverse_root, x)
