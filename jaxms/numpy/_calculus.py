"""Differences, integrals, interpolation, convolution and polynomials.

A polynomial is the vector of its coefficients, from the highest power.
"""

import math

import jax.numpy as jnp

from jaxms import functional as F
from jaxms.core.tensor import Tensor
from jaxms.core.tensor.boundary import apply_operation, to_static_argument
from jaxms.numpy._arguments import (
    call_jax_numpy,
    promote_tensors,
    to_float_tensor,
    to_tensor,
)
from jaxms.numpy._shapes import concatenate
from jaxms.typing import Axes, TensorData
from jaxms.validation import ArgumentValidator

__all__ = [
    "convolve", "correlate", "diff", "ediff1d", "gradient", "interp", "polyadd", "polyder",
    "polyint", "polymul", "polysub", "polyval", "trapz", "unwrap",
]  # fmt: skip


def diff(
    a: TensorData,
    n: int = 1,
    axis: int = -1,
    prepend: TensorData | None = None,
    append: TensorData | None = None,
) -> Tensor:
    """Return the differences of order `n`, after joining `prepend` and `append`."""
    ArgumentValidator("diff").check_int("n", n, 0)
    return to_tensor(a).diff(
        n, axis, *(None if x is None else to_tensor(x) for x in (prepend, append))
    )


def ediff1d(
    ary: TensorData, to_end: TensorData | None = None, to_begin: TensorData | None = None
) -> Tensor:
    """Return the differences of the flattened Tensor, between `to_begin` and `to_end`."""
    x = to_tensor(ary).ravel().diff()
    return concatenate(
        [to_tensor(part).to(x.dtype) for part in (to_begin, x, to_end) if part is not None], None
    )


def gradient(
    f: TensorData, *varargs: TensorData, axis: Axes = None, edge_order: int = 1
) -> Tensor | list[Tensor]:
    """Return the central differences along each axis. `varargs` are the spacings."""
    ArgumentValidator("gradient").check_supported("edge_order", edge_order, 1)
    x = to_float_tensor(f)
    spacings = (to_tensor(spacing).to(x.dtype) for spacing in varargs)
    return call_jax_numpy(jnp.gradient, x, *spacings, axis=to_static_argument(axis))


def trapz(
    y: TensorData, x: TensorData | None = None, dx: TensorData = 1.0, axis: int = -1
) -> Tensor:
    """Integrate by the trapezoidal rule, over the points `x` or with the spacing `dx`."""
    return apply_operation(F.trapz, to_tensor(y), None if x is None else to_tensor(x), dx, axis)


def interp(
    x: TensorData,
    xp: TensorData,
    fp: TensorData,
    left: float | None = None,
    right: float | None = None,
) -> Tensor:
    """Interpolate linearly between the points (xp, fp). `left` and `right` apply outside them."""
    return call_jax_numpy(
        jnp.interp, *map(to_float_tensor, promote_tensors(x, xp, fp)), left, right
    )


def unwrap(p: TensorData, discont: float = math.pi, axis: int = -1) -> Tensor:
    """Add multiples of 2π to remove the jumps that are larger than `discont`."""
    return call_jax_numpy(jnp.unwrap, to_float_tensor(p), discont, axis)


def _to_vectors(owner: str, *arrays: TensorData) -> list[Tensor]:
    tensors = promote_tensors(*arrays)
    if any(x.ndim > 1 for x in tensors):
        shapes = [x.shape for x in tensors]
        raise ValueError(f"For '{owner}', the inputs must be vectors, but got shapes {shapes}.")
    return [x.ravel() for x in tensors]


def convolve(a: TensorData, v: TensorData, mode: str = "full") -> Tensor:
    """Return the convolution of two vectors. `mode` is "full", "same" or "valid"."""
    x, y = _to_vectors("convolve", a, v)
    return call_jax_numpy(jnp.convolve, x, y, mode, precision="highest").to(x.dtype)


def correlate(a: TensorData, v: TensorData, mode: str = "valid") -> Tensor:
    """Return the cross-correlation of two vectors, as floats. `mode` is as in `convolve`."""
    x, y = _to_vectors("correlate", a, v)
    return call_jax_numpy(jnp.correlate, x, y, mode, precision="highest")


def polyadd(a1: TensorData, a2: TensorData) -> Tensor:
    """Return the sum of two polynomials."""
    return call_jax_numpy(jnp.polyadd, *_to_vectors("polyadd", a1, a2))


def polysub(a1: TensorData, a2: TensorData) -> Tensor:
    """Return the difference of two polynomials."""
    return call_jax_numpy(jnp.polysub, *_to_vectors("polysub", a1, a2))


def polymul(a1: TensorData, a2: TensorData) -> Tensor:
    """Return the product of two polynomials."""
    return convolve(a1, a2)


def polyval(p: TensorData, x: TensorData) -> Tensor:
    """Evaluate a polynomial at each element of x, as floats."""
    return call_jax_numpy(
        jnp.polyval, to_float_tensor(*_to_vectors("polyval", p)), to_float_tensor(x)
    )


def polyder(p: TensorData, m: int = 1) -> Tensor:
    """Return derivative number `m` of a polynomial."""
    (x,) = _to_vectors("polyder", p)
    return call_jax_numpy(jnp.polyder, x, m).to(x.dtype)


def polyint(p: TensorData, m: int = 1, k: TensorData | None = None) -> Tensor:
    """Integrate a polynomial `m` times, with the constants `k`."""
    (x,) = _to_vectors("polyint", p)
    constants = to_tensor(0 if k is None else k).ravel()
    for i in range(ArgumentValidator("polyint").check_int("m", m, 0)):
        constant = constants if constants.size == 1 else constants[i]
        x = call_jax_numpy(jnp.polyint, to_float_tensor(x), 1, constant)
    return x
