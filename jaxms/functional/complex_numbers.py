"""The parts of complex numbers, and their construction."""

import jax.numpy as jnp
from jax import Array, lax

from jaxms import validation
from jaxms.functional._operation import operation
from jaxms.functional._promotion import to_accumulation_dtype, to_floating_dtype

__all__ = [
    "angle", "imag", "isreal", "make_complex", "polar", "real", "view_as_real",
]  # fmt: skip


@operation("Real")
def real(x: Array) -> Array:
    """Compute the real part.

    Example:
        >>> F.real(jnp.array([1 + 2j]))
        Array([1.], dtype=float32)
    """
    return jnp.real(x)


@operation("Imag")
def imag(x: Array) -> Array:
    """Compute the imaginary part.

    Example:
        >>> F.imag(jnp.array([1 + 2j]))
        Array([2.], dtype=float32)
    """
    return jnp.imag(x)


@operation("Angle")
def angle(x: Array) -> Array:
    """Compute the argument of each complex number, in [−π, π].

    Example:
        >>> F.angle(jnp.array([1j, -1]))
        Array([1.5708, 3.1416], dtype=float32)
    """
    x = to_floating_dtype(x)
    # The gradient at 0 is 0.
    real_part = jnp.where(x == 0, jnp.copysign(1, lax.stop_gradient(x.real)), x.real)
    return jnp.arctan2(jnp.where(x == 0, lax.stop_gradient(x.imag), x.imag), real_part)


@operation("IsReal")
def isreal(x: Array) -> Array:
    """Test whether the imaginary part of each element is 0.

    Example:
        >>> F.isreal(jnp.array([1j, 1]))
        Array([False,  True], dtype=bool)
    """
    return jnp.isreal(x)


@operation("Complex", autocast=False)
def make_complex(real: Array, imag: Array) -> Array:
    """Compute real + i·imag.

    Example:
        >>> F.make_complex(jnp.array([1.0]), jnp.array([2.0]))
        Array([1.+2.j], dtype=complex64)
    """
    validation.check_float_dtype(real=real)
    validation.check_same_dtype(real=real, imag=imag)
    return lax.complex(*jnp.broadcast_arrays(*map(to_accumulation_dtype, (real, imag))))


@operation("Polar", autocast=False)
def polar(abs: Array, angle: Array) -> Array:
    """Compute abs·exp(i·angle).

    Example:
        >>> F.polar(jnp.array([2.0]), jnp.array([jnp.pi / 6]))
        Array([1.7321+1.j], dtype=complex64)
    """
    validation.check_same_dtype(abs=abs, angle=angle)
    return make_complex(abs * jnp.cos(angle), abs * jnp.sin(angle))


@operation("ViewAsReal")
def view_as_real(x: Array) -> Array:
    """Stack the real and imaginary parts along a new last axis.

    Example:
        >>> F.view_as_real(jnp.array([1 + 2j]))
        Array([[1., 2.]], dtype=float32)
    """
    if not jnp.iscomplexobj(x):
        raise TypeError(f"'x' must have a complex dtype, but got {x.dtype}.")
    return jnp.stack([x.real, x.imag], -1)
