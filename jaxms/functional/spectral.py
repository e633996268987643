"""Discrete Fourier and cosine transforms."""

from collections.abc import Sequence

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.scipy import fft as scipy_fft

from jaxms import validation
from jaxms.functional._operation import operation
from jaxms.functional._promotion import to_accumulation_dtype, to_floating_dtype
from jaxms.typing import Axes

__all__ = [
    "dct", "fft", "fftshift", "stft",
]  # fmt: skip


_OPPOSITE_NORMS = {"backward": "forward", "forward": "backward", "ortho": "ortho"}


def _normalize_signal_axes(
    x: Array, sizes: Axes, axes: Axes
) -> tuple[Sequence[int] | None, list[int]]:
    """Without `axes`, the signal is in the last `len(sizes)` axes, or else in all."""
    sizes, axes = ((value,) if isinstance(value, int) else value for value in (sizes, axes))
    if axes is None:
        axes = range(-(len(sizes) if sizes else x.ndim), 0)
    axes = [validation.normalize_axis(axis, x.ndim, "dim") for axis in axes]
    if len(set(axes)) != len(axes) or not axes:
        raise ValueError(f"'dim' must have at least one axis and no duplicates, but got {axes}.")
    if sizes is not None and (len(sizes) != len(axes) or min(sizes) < 1):
        raise ValueError(f"each of the axes {axes} needs one positive size, but got {sizes}.")
    return sizes, axes


@operation("FFT", autocast=False)
def fft(
    x: Array, kind: str = "fft", s: Axes = None, dim: Axes = -1, norm: str | None = None
) -> Array:
    """Compute a discrete Fourier transform over the axes `dim`, in at least float32.

    `kind` is "fft" or "ifft"; "rfft" or "irfft" for a real signal; or "hfft" or "ihfft" for a real
    spectrum. `s` and `norm` are as in `numpy.fft.fftn`.

    Example:
        >>> F.fft(jnp.array([1.0, 2.0]), "rfft")
        Array([ 3.+0.j, -1.+0.j], dtype=complex64)
    """
    validation.check_one_of(("fft", "ifft", "rfft", "irfft", "hfft", "ihfft"), kind=kind)
    validation.check_one_of((None, *_OPPOSITE_NORMS), norm=norm)
    x, norm = to_accumulation_dtype(to_floating_dtype(x)), norm or "backward"
    sizes, axes = _normalize_signal_axes(x, s, dim)
    if kind == "hfft":
        return jnp.fft.irfftn(x.conj(), sizes, axes, _OPPOSITE_NORMS[norm])
    if kind in ("rfft", "ihfft") and jnp.iscomplexobj(x):
        raise TypeError(f"'x' must have a real dtype for '{kind}', but got {x.dtype}.")
    if kind == "ihfft":
        return jnp.fft.rfftn(x, sizes, axes, _OPPOSITE_NORMS[norm]).conj()
    return getattr(jnp.fft, f"{kind}n")(x, sizes, axes, norm)


@operation("FFTShift")
def fftshift(x: Array, dim: Axes = None, inverse: bool = False) -> Array:
    """Move the zero frequency to the center of the axes `dim`, by default of all.

    Example:
        >>> F.fftshift(jnp.array([0, 1, -1]))
        Array([-1,  0,  1], dtype=int32)
    """
    axes = validation.normalize_axes(dim, x.ndim)
    return (jnp.fft.ifftshift if inverse else jnp.fft.fftshift)(x, axes) if axes else x


@operation("DCT", autocast=False)
def dct(
    x: Array, s: Axes = None, dim: Axes = -1, norm: str | None = None, inverse: bool = False
) -> Array:
    """Compute the discrete cosine transform of type 2, or its inverse, as `scipy.fft.dctn` does.

    Example:
        >>> F.dct(jnp.array([1.0, 1.0]))
        Array([4., 0.], dtype=float32)
    """
    validation.check_one_of((None, *_OPPOSITE_NORMS), norm=norm)
    x = to_accumulation_dtype(to_floating_dtype(x))
    if jnp.iscomplexobj(x):
        return lax.complex(*(dct(part, s, dim, norm, inverse) for part in (x.real, x.imag)))
    sizes, axes = _normalize_signal_axes(x, s, dim)
    transform = scipy_fft.idct if inverse else scipy_fft.dct
    for axis, size in zip(axes, sizes or [x.shape[axis] for axis in axes], strict=True):
        x = transform(x, 2, size, axis, "ortho" if norm == "ortho" else None)
        if norm == "forward":
            x = x * (2 * size) if inverse else x / (2 * size)
    return x


@operation("STFT", autocast=False)
def stft(
    x: Array,
    window: Array,
    n_fft: int,
    hop_length: int,
    normalized: bool = False,
    onesided: bool = True,
    pad_mode: str | None = None,
) -> Array:
    """Compute the short-time Fourier transform, [..., frequency, frame].

    Frames have `n_fft` samples, on which `window` is centered. With a `pad_mode` of `numpy.pad`,
    frame t is centered on sample t·hop_length.

    Example:
        >>> F.stft(jnp.arange(4.0), jnp.ones(2), 2, 2).real.tolist()
        [[1.0, 5.0], [-1.0, -1.0]]
    """
    validation.check_min_rank(1, x=x)
    validation.check_rank(1, window=window)
    if pad_mode is not None:
        x = jnp.pad(x, [(0, 0)] * (x.ndim - 1) + [(n_fft // 2, n_fft // 2)], pad_mode)
    if not (0 < len(window) <= n_fft <= x.shape[-1] and hop_length > 0):
        raise ValueError(
            "0 < window size <= 'n_fft' <= signal size and 'hop_length' > 0 are required, but "
            f"got {len(window)}, {n_fft}, {x.shape[-1]} and {hop_length}."
        )
    padding = n_fft - len(window)
    window = jnp.pad(window, (padding // 2, padding - padding // 2))
    starts = jnp.arange(0, x.shape[-1] - n_fft + 1, hop_length, dtype=jnp.int32)
    frames = jax.vmap(lambda start: lax.dynamic_slice_in_dim(x, start, n_fft, -1), out_axes=-2)(
        starts
    )
    return fft(
        frames * window, "rfft" if onesided else "fft", norm="ortho" if normalized else None
    ).mT
