"""`mindspore.scipy.fft`: the discrete cosine transform of type 2.

As in MindSpore, and unlike in SciPy, `norm` defaults to "ortho".
"""

from jaxms import functional as F
from jaxms.core.tensor import Tensor
from jaxms.core.tensor.boundary import apply_operation
from jaxms.numpy._arguments import to_tensor
from jaxms.typing import Axes, TensorData
from jaxms.validation import ArgumentValidator

__all__ = [
    "dct", "dctn", "idct", "idctn",
]  # fmt: skip


def _transform(
    owner: str, x: TensorData, type: int, sizes: Axes, axes: Axes, norm: str | None
) -> Tensor:
    ArgumentValidator(owner).check_equal("type", type, 2)
    return apply_operation(F.dct, to_tensor(x), sizes, axes, norm or "ortho", owner.startswith("i"))


def dct(
    x: TensorData, type: int = 2, n: int | None = None, axis: int = -1, norm: str | None = None
) -> Tensor:
    """Return the transform along one axis, which is padded or cropped to `n`."""
    return _transform("dct", x, type, n, axis, norm)


def idct(
    x: TensorData, type: int = 2, n: int | None = None, axis: int = -1, norm: str | None = None
) -> Tensor:
    """Return the inverse of `dct`."""
    return _transform("idct", x, type, n, axis, norm)


def dctn(
    x: TensorData, type: int = 2, s: Axes = None, axes: Axes = None, norm: str | None = None
) -> Tensor:
    """Return the transform along several axes, by default all."""
    return _transform("dctn", x, type, s, axes, norm)


def idctn(
    x: TensorData, type: int = 2, s: Axes = None, axes: Axes = None, norm: str | None = None
) -> Tensor:
    """Return the inverse of `dctn`."""
    return _transform("idctn", x, type, s, axes, norm)
