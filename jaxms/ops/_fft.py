"""Discrete Fourier transforms.

`n` or `s` pads or crops the signal. `norm` divides by the signal's size in the inverse transform
("backward"), in the forward one ("forward"), or by its root in both ("ortho").
"""

from collections.abc import Sequence

import numpy as np

from jaxms import functional as F
from jaxms.core.runtime import dtypes
from jaxms.core.tensor import Tensor
from jaxms.core.tensor.boundary import apply_operation
from jaxms.ops._primitive import Primitive
from jaxms.typing import Axes, DTypeLike
from jaxms.validation import ArgumentValidator

__all__ = [
    "FFTWithSize", "fft", "fft2", "fftfreq", "fftn", "fftshift", "hfft", "hfft2", "hfftn", "ifft",
    "ifft2", "ifftn", "ifftshift", "ihfft", "ihfft2", "ihfftn", "irfft", "irfft2", "irfftn", "rfft",
    "rfft2", "rfftfreq", "rfftn",
]  # fmt: skip


def fft(input: Tensor, n: int | None = None, dim: int = -1, norm: str | None = None) -> Tensor:
    """Return the transform, along one axis."""
    return apply_operation(F.fft, input, "fft", n, dim, norm)


def fft2(input: Tensor, s: Axes = None, dim: Axes = (-2, -1), norm: str | None = None) -> Tensor:
    """Return the transform, along two axes."""
    return apply_operation(F.fft, input, "fft", s, dim, norm)


def fftn(input: Tensor, s: Axes = None, dim: Axes = None, norm: str | None = None) -> Tensor:
    """Return the transform, by default along all axes."""
    return apply_operation(F.fft, input, "fft", s, dim, norm)


def ifft(input: Tensor, n: int | None = None, dim: int = -1, norm: str | None = None) -> Tensor:
    """Return the inverse transform, along one axis."""
    return apply_operation(F.fft, input, "ifft", n, dim, norm)


def ifft2(input: Tensor, s: Axes = None, dim: Axes = (-2, -1), norm: str | None = None) -> Tensor:
    """Return the inverse transform, along two axes."""
    return apply_operation(F.fft, input, "ifft", s, dim, norm)


def ifftn(input: Tensor, s: Axes = None, dim: Axes = None, norm: str | None = None) -> Tensor:
    """Return the inverse transform, by default along all axes."""
    return apply_operation(F.fft, input, "ifft", s, dim, norm)


def rfft(input: Tensor, n: int | None = None, dim: int = -1, norm: str | None = None) -> Tensor:
    """Return the non-negative frequencies of a real signal, along one axis."""
    return apply_operation(F.fft, input, "rfft", n, dim, norm)


def rfft2(input: Tensor, s: Axes = None, dim: Axes = (-2, -1), norm: str | None = None) -> Tensor:
    """Return the non-negative frequencies of a real signal, along two axes."""
    return apply_operation(F.fft, input, "rfft", s, dim, norm)


def rfftn(input: Tensor, s: Axes = None, dim: Axes = None, norm: str | None = None) -> Tensor:
    """Return the non-negative frequencies of a real signal, by default along all axes."""
    return apply_operation(F.fft, input, "rfft", s, dim, norm)


def irfft(input: Tensor, n: int | None = None, dim: int = -1, norm: str | None = None) -> Tensor:
    """Return the real signal of non-negative frequencies, along one axis."""
    return apply_operation(F.fft, input, "irfft", n, dim, norm)


def irfft2(input: Tensor, s: Axes = None, dim: Axes = (-2, -1), norm: str | None = None) -> Tensor:
    """Return the real signal of non-negative frequencies, along two axes."""
    return apply_operation(F.fft, input, "irfft", s, dim, norm)


def irfftn(input: Tensor, s: Axes = None, dim: Axes = None, norm: str | None = None) -> Tensor:
    """Return the real signal of non-negative frequencies, by default along all axes."""
    return apply_operation(F.fft, input, "irfft", s, dim, norm)


def hfft(input: Tensor, n: int | None = None, dim: int = -1, norm: str | None = None) -> Tensor:
    """Return the real spectrum of half a Hermitian signal, along one axis."""
    return apply_operation(F.fft, input, "hfft", n, dim, norm)


def hfft2(input: Tensor, s: Axes = None, dim: Axes = (-2, -1), norm: str | None = None) -> Tensor:
    """Return the real spectrum of half a Hermitian signal, along two axes."""
    return apply_operation(F.fft, input, "hfft", s, dim, norm)


def hfftn(input: Tensor, s: Axes = None, dim: Axes = None, norm: str | None = None) -> Tensor:
    """Return the real spectrum of half a Hermitian signal, by default along all axes."""
    return apply_operation(F.fft, input, "hfft", s, dim, norm)


def ihfft(input: Tensor, n: int | None = None, dim: int = -1, norm: str | None = None) -> Tensor:
    """Return half of the Hermitian signal of a real spectrum, along one axis."""
    return apply_operation(F.fft, input, "ihfft", n, dim, norm)


def ihfft2(input: Tensor, s: Axes = None, dim: Axes = (-2, -1), norm: str | None = None) -> Tensor:
    """Return half of the Hermitian signal of a real spectrum, along two axes."""
    return apply_operation(F.fft, input, "ihfft", s, dim, norm)


def ihfftn(input: Tensor, s: Axes = None, dim: Axes = None, norm: str | None = None) -> Tensor:
    """Return half of the Hermitian signal of a real spectrum, by default along all axes."""
    return apply_operation(F.fft, input, "ihfft", s, dim, norm)


def fftshift(input: Tensor, dim: Axes = None) -> Tensor:
    """Move the zero frequency to the center of the axes `dim`, by default of all."""
    return apply_operation(F.fftshift, input, dim)


def ifftshift(input: Tensor, dim: Axes = None) -> Tensor:
    """Undo `fftshift`."""
    return apply_operation(F.fftshift, input, dim, True)


def fftfreq(n: int, d: float = 1.0, dtype: DTypeLike | None = None) -> Tensor:
    """Return the frequencies of `fft` for `n` samples with the spacing `d`."""
    n = ArgumentValidator("fftfreq").check_int("n", n, 1)
    return Tensor(np.fft.fftfreq(n, d), dtype or dtypes.float32)


def rfftfreq(n: int, d: float = 1.0, dtype: DTypeLike | None = None) -> Tensor:
    """Return the frequencies of `rfft` for `n` samples with the spacing `d`."""
    n = ArgumentValidator("rfftfreq").check_int("n", n, 1)
    return Tensor(np.fft.rfftfreq(n, d), dtype or dtypes.float32)


class FFTWithSize(Primitive):
    """The transform over the last `signal_ndim` axes. `signal_sizes` are those of a real result."""

    def __init__(
        self,
        signal_ndim: int,
        inverse: bool,
        real: bool,
        norm: str = "backward",
        onesided: bool = True,
        signal_sizes: Sequence[int] = (),
    ) -> None:
        self.signal_ndim = self._validator.check_int("signal_ndim", signal_ndim, 1)
        self.inverse = self._validator.check_bool("inverse", inverse)
        self.real = self._validator.check_bool("real", real)
        self.norm = self._validator.check_choice("norm", norm, ("backward", "forward", "ortho"))
        self.onesided = self._validator.check_bool("onesided", onesided)
        self.signal_sizes = self._validator.check_axes("signal_sizes", signal_sizes)

    def __call__(self, x: Tensor) -> Tensor:
        kind = "i" * self.inverse + "r" * (self.real and self.onesided) + "fft"
        sizes = self.signal_sizes if kind == "irfft" and self.signal_sizes else None
        y = apply_operation(F.fft, x, kind, sizes, tuple(range(-self.signal_ndim, 0)), self.norm)
        return y.real() if self.real and kind == "ifft" else y
