"""Window functions and the short-time Fourier transform.

A periodic window is the symmetric one of the next length, without its last element.
"""

import functools
from collections.abc import Callable

import numpy as np

from jaxms import functional as F
from jaxms.core.runtime import dtypes
from jaxms.core.tensor import Tensor
from jaxms.core.tensor.boundary import apply_operation
from jaxms.ops._primitive import Primitive
from jaxms.typing import (
    DTypeLike,
)
from jaxms.validation import ArgumentValidator

__all__ = [
    "STFT",
    "BartlettWindow",
    "BlackmanWindow",
    "HammingWindow",
    "bartlett_window",
    "blackman_window",
    "hamming_window",
    "hann_window",
    "kaiser_window",
    "stft",
]  # fmt: skip


def _make_window(
    owner: str,
    function: Callable[[int], np.ndarray],
    length: int | Tensor,
    periodic: bool,
    dtype: DTypeLike,
) -> Tensor:
    validator = ArgumentValidator(owner)
    size = validator.check_int(
        "window_length", length.item() if isinstance(length, Tensor) else length, 0
    )
    if dtype not in dtypes.float_type:
        raise validator.make_error(TypeError, "dtype", "a floating-point dtype", dtype)
    validator.check_bool("periodic", periodic)
    return Tensor(function(size + periodic)[:size] if size > 1 else np.ones(size), dtype)


def bartlett_window(
    window_length: int | Tensor, periodic: bool = True, *, dtype: DTypeLike | None = None
) -> Tensor:
    """Return the triangular window, by default as float32."""
    return _make_window(
        "bartlett_window", np.bartlett, window_length, periodic, dtype or dtypes.float32
    )


def blackman_window(
    window_length: int | Tensor, periodic: bool = True, *, dtype: DTypeLike | None = None
) -> Tensor:
    """Return the Blackman window, by default as float32."""
    return _make_window(
        "blackman_window", np.blackman, window_length, periodic, dtype or dtypes.float32
    )


def hamming_window(
    window_length: int | Tensor,
    periodic: bool = True,
    alpha: float = 0.54,
    beta: float = 0.46,
    *,
    dtype: DTypeLike | None = None,
) -> Tensor:
    """Return alpha − beta·cos(2πn/(N − 1)), by default as float32."""

    def compute_window(size: int) -> np.ndarray:
        return alpha - beta * np.cos(np.linspace(0, 2 * np.pi, size))

    return _make_window(
        "hamming_window", compute_window, window_length, periodic, dtype or dtypes.float32
    )


def hann_window(
    window_length: int, periodic: bool = True, *, dtype: DTypeLike | None = None
) -> Tensor:
    """Return the Hann window, by default as float64."""
    return _make_window("hann_window", np.hanning, window_length, periodic, dtype or dtypes.float64)


def kaiser_window(
    window_length: int, periodic: bool = True, beta: float = 12.0, *, dtype: DTypeLike | None = None
) -> Tensor:
    """Return the Kaiser window, by default as float64."""
    function = functools.partial(np.kaiser, beta=beta)
    return _make_window("kaiser_window", function, window_length, periodic, dtype or dtypes.float64)


def stft(
    x: Tensor,
    n_fft: int,
    hop_length: int | None = None,
    win_length: int | None = None,
    window: Tensor | None = None,
    center: bool = True,
    pad_mode: str = "REFLECT",
    normalized: bool = False,
    onesided: bool | None = None,
    return_complex: bool | None = None,
) -> Tensor:
    """Return the short-time Fourier transform, [..., frequency, frame].

    Unless `return_complex`, a last axis has the real and imaginary parts. For real inputs, the
    defaults are `onesided` and not `return_complex`; for complex ones, the opposite.
    """
    validator = ArgumentValidator("stft")
    mode = validator.check_choice("pad_mode", pad_mode, ("constant", "reflect", "symmetric"))
    hop_length = n_fft // 4 if hop_length is None else hop_length
    win_length = n_fft if win_length is None else win_length
    window = x.new_ones((win_length,), dtypes.float32) if window is None else window
    validator.check_equal("window.shape", window.shape, (win_length,))
    is_complex = x.is_complex() or window.is_complex()
    onesided = not is_complex if onesided is None else onesided
    y = apply_operation(
        F.stft, x, window, n_fft, hop_length, normalized, onesided, mode if center else None
    )
    return (
        y
        if (is_complex if return_complex is None else return_complex)
        else apply_operation(F.view_as_real, y)
    )


class BartlettWindow(Primitive):
    """The triangular window."""

    def __init__(self, periodic: bool = True, dtype: DTypeLike = dtypes.float32) -> None:
        self.periodic = self._validator.check_bool("periodic", periodic)
        self.dtype = dtype

    def __call__(self, window_length: Tensor) -> Tensor:
        return bartlett_window(window_length, self.periodic, dtype=self.dtype)


class BlackmanWindow(Primitive):
    """The Blackman window."""

    def __init__(self, periodic: bool = True, dtype: DTypeLike = dtypes.float32) -> None:
        self.periodic = self._validator.check_bool("periodic", periodic)
        self.dtype = dtype

    def __call__(self, window_length: Tensor) -> Tensor:
        return blackman_window(window_length, self.periodic, dtype=self.dtype)


class HammingWindow(Primitive):
    """The window alpha − beta·cos(2πn/(N − 1))."""

    def __init__(
        self,
        periodic: bool = True,
        alpha: float = 0.54,
        beta: float = 0.46,
        dtype: DTypeLike = dtypes.float32,
    ) -> None:
        self.periodic = self._validator.check_bool("periodic", periodic)
        self.alpha = self._validator.check_number("alpha", alpha)
        self.beta = self._validator.check_number("beta", beta)
        self.dtype = dtype

    def __call__(self, length: Tensor) -> Tensor:
        return hamming_window(length, self.periodic, self.alpha, self.beta, dtype=self.dtype)


class STFT(Primitive):
    """The short-time Fourier transform, without padding."""

    def __init__(
        self,
        n_fft: int,
        hop_length: int,
        win_length: int,
        normalized: bool,
        onesided: bool,
        return_complex: bool,
    ) -> None:
        self.n_fft = self._validator.check_int("n_fft", n_fft)
        self.hop_length = self._validator.check_int("hop_length", hop_length)
        self.win_length = self._validator.check_int("win_length", win_length)
        self.normalized = self._validator.check_bool("normalized", normalized)
        self.onesided = self._validator.check_bool("onesided", onesided)
        self.return_complex = self._validator.check_bool("return_complex", return_complex)

    def __call__(self, x: Tensor, window: Tensor) -> Tensor:
        return stft(
            x,
            self.n_fft,
            self.hop_length,
            self.win_length,
            window,
            center=False,
            normalized=self.normalized,
            onesided=self.onesided,
            return_complex=self.return_complex,
        )
