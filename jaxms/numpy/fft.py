"""`mindspore.numpy.fft`: the Fourier transforms of `ops`, with NumPy's parameter names."""

from jaxms import ops
from jaxms.core.tensor import Tensor
from jaxms.numpy._arguments import to_tensor
from jaxms.typing import Axes, TensorData

__all__ = [
    "fft", "fft2", "fftfreq", "fftn", "fftshift", "hfft", "hfft2", "hfftn", "ifft", "ifft2",
    "ifftn", "ifftshift", "ihfft", "ihfft2", "ihfftn", "irfft", "irfft2", "irfftn", "rfft", "rfft2",
    "rfftfreq", "rfftn",
]  # fmt: skip


def fft(a: TensorData, n: int | None = None, axis: int = -1, norm: str | None = None) -> Tensor:
    """`ops.fft`, along one axis."""
    return ops.fft(to_tensor(a), n, axis, norm)


def fft2(a: TensorData, s: Axes = None, axes: Axes = (-2, -1), norm: str | None = None) -> Tensor:
    """`ops.fft2`, along two axes."""
    return ops.fft2(to_tensor(a), s, axes, norm)


def fftn(a: TensorData, s: Axes = None, axes: Axes = None, norm: str | None = None) -> Tensor:
    """`ops.fftn`, along several axes, by default all."""
    return ops.fftn(to_tensor(a), s, axes, norm)


def ifft(a: TensorData, n: int | None = None, axis: int = -1, norm: str | None = None) -> Tensor:
    """`ops.ifft`, along one axis."""
    return ops.ifft(to_tensor(a), n, axis, norm)


def ifft2(a: TensorData, s: Axes = None, axes: Axes = (-2, -1), norm: str | None = None) -> Tensor:
    """`ops.ifft2`, along two axes."""
    return ops.ifft2(to_tensor(a), s, axes, norm)


def ifftn(a: TensorData, s: Axes = None, axes: Axes = None, norm: str | None = None) -> Tensor:
    """`ops.ifftn`, along several axes, by default all."""
    return ops.ifftn(to_tensor(a), s, axes, norm)


def rfft(a: TensorData, n: int | None = None, axis: int = -1, norm: str | None = None) -> Tensor:
    """`ops.rfft`, along one axis."""
    return ops.rfft(to_tensor(a), n, axis, norm)


def rfft2(a: TensorData, s: Axes = None, axes: Axes = (-2, -1), norm: str | None = None) -> Tensor:
    """`ops.rfft2`, along two axes."""
    return ops.rfft2(to_tensor(a), s, axes, norm)


def rfftn(a: TensorData, s: Axes = None, axes: Axes = None, norm: str | None = None) -> Tensor:
    """`ops.rfftn`, along several axes, by default all."""
    return ops.rfftn(to_tensor(a), s, axes, norm)


def irfft(a: TensorData, n: int | None = None, axis: int = -1, norm: str | None = None) -> Tensor:
    """`ops.irfft`, along one axis."""
    return ops.irfft(to_tensor(a), n, axis, norm)


def irfft2(a: TensorData, s: Axes = None, axes: Axes = (-2, -1), norm: str | None = None) -> Tensor:
    """`ops.irfft2`, along two axes."""
    return ops.irfft2(to_tensor(a), s, axes, norm)


def irfftn(a: TensorData, s: Axes = None, axes: Axes = None, norm: str | None = None) -> Tensor:
    """`ops.irfftn`, along several axes, by default all."""
    return ops.irfftn(to_tensor(a), s, axes, norm)


def hfft(a: TensorData, n: int | None = None, axis: int = -1, norm: str | None = None) -> Tensor:
    """`ops.hfft`, along one axis."""
    return ops.hfft(to_tensor(a), n, axis, norm)


def hfft2(a: TensorData, s: Axes = None, axes: Axes = (-2, -1), norm: str | None = None) -> Tensor:
    """`ops.hfft2`, along two axes."""
    return ops.hfft2(to_tensor(a), s, axes, norm)


def hfftn(a: TensorData, s: Axes = None, axes: Axes = None, norm: str | None = None) -> Tensor:
    """`ops.hfftn`, along several axes, by default all."""
    return ops.hfftn(to_tensor(a), s, axes, norm)


def ihfft(a: TensorData, n: int | None = None, axis: int = -1, norm: str | None = None) -> Tensor:
    """`ops.ihfft`, along one axis."""
    return ops.ihfft(to_tensor(a), n, axis, norm)


def ihfft2(a: TensorData, s: Axes = None, axes: Axes = (-2, -1), norm: str | None = None) -> Tensor:
    """`ops.ihfft2`, along two axes."""
    return ops.ihfft2(to_tensor(a), s, axes, norm)


def ihfftn(a: TensorData, s: Axes = None, axes: Axes = None, norm: str | None = None) -> Tensor:
    """`ops.ihfftn`, along several axes, by default all."""
    return ops.ihfftn(to_tensor(a), s, axes, norm)


def fftshift(x: TensorData, axes: Axes = None) -> Tensor:
    """Move the zero frequency to the center of the axes; by default, of all."""
    return ops.fftshift(to_tensor(x), axes)


def ifftshift(x: TensorData, axes: Axes = None) -> Tensor:
    """Undo `fftshift`."""
    return ops.ifftshift(to_tensor(x), axes)


fftfreq = ops.fftfreq
rfftfreq = ops.rfftfreq
