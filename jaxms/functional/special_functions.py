"""Error, gamma, zeta and Bessel functions, element-wise.

Operands broadcast, and integers and booleans are computed in float32.
"""

import functools
import importlib
from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.scipy import special

from jaxms import validation
from jaxms.functional._operation import Operand, operation
from jaxms.functional._promotion import (
    promote_to_float,
    to_accumulation_dtype,
    to_floating_dtype,
)

__all__ = [
    "bessel", "betainc", "digamma", "erfc", "erfinv", "igamma", "igammac", "lgamma", "mvlgamma",
    "polygamma", "zeta",
]  # fmt: skip


@operation("Erfc")
def erfc(x: Array) -> Array:
    """Compute the complementary error function, 1 − erf(x).

    Example:
        >>> F.erfc(jnp.array([0.0, 1.0]))
        Array([1.    , 0.1573], dtype=float32)
    """
    return lax.erfc(to_floating_dtype(x))


@operation("Erfinv")
def erfinv(x: Array) -> Array:
    """Compute the inverse of the error function.

    Example:
        >>> F.erfinv(jnp.array([0.0, 0.5]))
        Array([0.    , 0.4769], dtype=float32)
    """
    return lax.erf_inv(to_floating_dtype(x))


@operation("Lgamma")
def lgamma(x: Array) -> Array:
    """Compute log |Γ(x)|.

    Example:
        >>> F.lgamma(jnp.array([3.0, 0.5]))
        Array([0.6931, 0.5724], dtype=float32)
    """
    return lax.lgamma(to_floating_dtype(x))


@operation("Digamma")
def digamma(x: Array) -> Array:
    """Compute the derivative of log Γ(x).

    Example:
        >>> F.digamma(jnp.array([1.0, 2.0]))
        Array([-0.5772,  0.4228], dtype=float32)
    """
    x = to_floating_dtype(x)
    return jnp.where(x == 0, jnp.copysign(jnp.inf, -x).astype(x.dtype), lax.digamma(x))


@operation("Polygamma")
def polygamma(n: Operand, x: Array) -> Array:
    """Compute derivative number `n` of the digamma function.

    Example:
        >>> F.polygamma(1, jnp.array([1.0, 2.0]))
        Array([1.6449, 0.6449], dtype=float32)
    """
    validation.check_integer_dtype(n=jnp.asarray(n))
    return lax.polygamma(*jnp.broadcast_arrays(*promote_to_float(n, x)))


@operation("Mvlgamma")
def mvlgamma(x: Array, p: int) -> Array:
    """Compute the logarithm of the multivariate gamma function of dimension `p`.

    Example:
        >>> F.mvlgamma(jnp.array([2.0, 3.0]), 2)
        Array([0.4516, 1.5502], dtype=float32)
    """
    if p < 1:
        raise ValueError(f"'p' must be at least 1, but got {p}.")
    x = to_floating_dtype(x)
    return special.multigammaln(to_accumulation_dtype(x), p).astype(x.dtype)


@operation("Igamma")
def igamma(a: Operand, x: Operand) -> Array:
    """Compute the regularized lower incomplete gamma function P(a, x).

    Example:
        >>> F.igamma(1.0, jnp.array([1.0, 2.0]))
        Array([0.6321, 0.8647], dtype=float32)
    """
    return special.gammainc(*promote_to_float(a, x))


@operation("Igammac")
def igammac(a: Operand, x: Operand) -> Array:
    """Compute the regularized upper incomplete gamma function Q(a, x).

    Example:
        >>> F.igammac(1.0, jnp.array([1.0, 2.0]))
        Array([0.3679, 0.1353], dtype=float32)
    """
    return special.gammaincc(*promote_to_float(a, x))


@operation("Betainc")
def betainc(a: Operand, b: Operand, x: Operand) -> Array:
    """Compute the regularized incomplete beta function Iₓ(a, b).

    Example:
        >>> F.betainc(2.0, 1.0, jnp.array([0.5]))
        Array([0.25], dtype=float32)
    """
    return special.betainc(*promote_to_float(a, b, x))


@jax.custom_jvp
def _compute_zeta(x: Array, q: Array) -> Array:
    return lax.zeta(x, q)


# XLA's function covers the poles and negative `q`, but only JAX's series has a derivative for `x`.
_compute_zeta.defjvps(
    lambda dx, y, x, q: jax.jvp(lambda x: special.zeta(x, q), (x,), (dx,))[1],
    lambda dq, y, x, q: -dq * x * _compute_zeta(x + 1, q),
)


@operation("Zeta")
def zeta(x: Operand, q: Operand) -> Array:
    """Compute the Hurwitz zeta function, Σₖ (k + q)^−x.

    Example:
        >>> F.zeta(jnp.array([2.0, 4.0]), 1.0)
        Array([1.6449, 1.0823], dtype=float32)
    """
    return _compute_zeta(*jnp.broadcast_arrays(*promote_to_float(x, q)))


_JAX_BESSEL_KINDS = ("i0", "i0e", "i1", "i1e")
# For each other kind: the function of the other order, and the derivative from x and both values.
_BESSEL_DERIVATIVES: dict[str, tuple[str, Callable[[Array, Array, Array], Array]]] = {
    "j0": ("j1", lambda x, j0, j1: -j1),
    "j1": ("j0", lambda x, j1, j0: jnp.where(x == 0, 0.5, j0 - j1 / jnp.where(x == 0, 1, x))),
    "y0": ("y1", lambda x, y0, y1: -y1),
    "y1": ("y0", lambda x, y1, y0: y0 - y1 / x),
    "k0": ("k1", lambda x, k0, k1: -k1),
    "k1": ("k0", lambda x, k1, k0: -k0 - k1 / x),
    "k0e": ("k1e", lambda x, k0e, k1e: k0e - k1e),
    "k1e": ("k0e", lambda x, k1e, k0e: k1e - k0e - k1e / x),
}


@functools.partial(jax.custom_jvp, nondiff_argnums=(1,))
def _compute_bessel_on_host(x: Array, kind: str) -> Array:
    function, dtype = getattr(importlib.import_module("scipy.special"), kind), x.dtype
    # A callback runs outside x64 mode, where JAX would truncate float64, so it exchanges words.
    words = lax.bitcast_convert_type(x, jnp.uint32)
    result = jax.pure_callback(
        lambda words: (
            function(np.array(words, ndmin=1).view(dtype)).view(np.uint32).reshape(words.shape)
        ),
        jax.ShapeDtypeStruct(words.shape, words.dtype),
        words,
        vmap_method="expand_dims",
    )
    return lax.bitcast_convert_type(result, dtype)


@_compute_bessel_on_host.defjvp
def _compute_bessel_tangent(
    kind: str, primals: tuple[Array], tangents: tuple[Array]
) -> tuple[Array, Array]:
    (x,), (other_kind, compute_derivative) = primals, _BESSEL_DERIVATIVES[kind]
    with jax.enable_x64(True):
        y = _compute_bessel_on_host(x, kind)
        return y, tangents[0] * compute_derivative(x, y, _compute_bessel_on_host(x, other_kind))


@operation("Bessel")
def bessel(x: Array, kind: str) -> Array:
    """Compute a Bessel function of order 0 or 1.

    `kind` is its name in `scipy.special`: "i0", "i1", "j0", "j1", "k0", "k1", "y0", "y1", or the
    exponentially scaled "i0e", "i1e", "k0e", "k1e". JAX has only the first kind of modified
    function, so SciPy computes the others on the host.

    Example:
        >>> F.bessel(jnp.array([0.0, 1.0]), "j0")
        Array([1.    , 0.7652], dtype=float32)
    """
    validation.check_one_of((*_JAX_BESSEL_KINDS, *_BESSEL_DERIVATIVES), kind=kind)
    x = to_floating_dtype(x)
    if jnp.iscomplexobj(x):
        raise TypeError(f"'x' must have a real dtype, but got {x.dtype}.")
    if kind in _JAX_BESSEL_KINDS:
        return getattr(special, kind)(to_accumulation_dtype(x)).astype(x.dtype)
    return _compute_bessel_on_host(to_accumulation_dtype(x), kind).astype(x.dtype)
