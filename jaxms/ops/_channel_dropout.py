"""Dropout of entire channels."""

from collections.abc import Collection

from jaxms import functional as F
from jaxms.core.tensor import Tensor
from jaxms.core.tensor.boundary import apply_operation
from jaxms.core.variables import random_state
from jaxms.ops._primitive import Primitive
from jaxms.ops._ranks import check_rank
from jaxms.validation import ArgumentValidator

__all__ = ["Dropout2D", "Dropout3D", "dropout1d", "dropout2d", "dropout3d"]


def _drop_channels(
    name: str, x: Tensor, p: float, training: bool, spatial_rank: int, ranks: Collection[int]
) -> Tensor:
    validator = ArgumentValidator(name)
    keep_prob = 1 - validator.check_number("p", p, "[0, 1]")
    if not validator.check_bool("training", training):
        return x
    check_rank(name, "input", x, *ranks)
    key = random_state.draw_key()
    return apply_operation(F.channel_dropout, x, key, keep_prob, spatial_rank)[0]


def dropout1d(input: Tensor, p: float = 0.5, training: bool = True) -> Tensor:
    """Zero each channel of [N, C, L] or [C, L] with probability `p`, and rescale the others."""
    return _drop_channels("dropout1d", input, p, training, 1, (2, 3))


def dropout2d(input: Tensor, p: float = 0.5, training: bool = True) -> Tensor:
    """Zero each channel of [N, C, H, W] with probability `p`, and rescale the others."""
    return _drop_channels("dropout2d", input, p, training, 2, (4,))


def dropout3d(input: Tensor, p: float = 0.5, training: bool = True) -> Tensor:
    """Zero each channel of [N, C, D, H, W] with probability `p`, and rescale the others."""
    return _drop_channels("dropout3d", input, p, training, 3, (5,))


class _ChannelDropoutBase(Primitive):
    _spatial_rank: int

    def __init__(self, keep_prob: float = 0.5) -> None:
        self.keep_prob = self._validator.check_number("keep_prob", keep_prob, "[0, 1]")

    def __call__(self, x: Tensor) -> tuple[Tensor, Tensor]:
        check_rank(self, "x", x, self._spatial_rank + 2)
        key = random_state.draw_key()
        return apply_operation(F.channel_dropout, x, key, self.keep_prob, self._spatial_rank)


class Dropout2D(_ChannelDropoutBase):
    """Drops channels of [N, C, H, W], regardless of the training mode. Returns (y, mask)."""

    _spatial_rank = 2


class Dropout3D(_ChannelDropoutBase):
    """Drops channels of [N, C, D, H, W], regardless of the training mode. Returns (y, mask)."""

    _spatial_rank = 3
