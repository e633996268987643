"""Dropout layers."""

from jax import Array

from jaxms import functional as F
from jaxms import ops
from jaxms.core.cell import Cell
from jaxms.core.runtime import dtypes
from jaxms.core.tensor import Tensor
from jaxms.core.tensor.boundary import apply_operation
from jaxms.core.variables import random_state
from jaxms.nn._layers.base import DerivedAttribute
from jaxms.ops._ranks import check_rank
from jaxms.typing import DTypeLike
from jaxms.validation import ArgumentValidator


class Dropout(Cell):
    """In training mode, zeroes random elements and divides the others by the keep probability.

    `Dropout(0.9)` keeps 90%; `Dropout(p=0.9)` drops 90%. `dtype` is a hint, as in MindSpore.
    """

    dropout = DerivedAttribute(lambda layer: ops.Dropout(layer._get_keep_prob()))

    def __init__(
        self, keep_prob: float = 0.5, p: float | None = None, dtype: DTypeLike = dtypes.float32
    ) -> None:
        super().__init__()
        validator = ArgumentValidator(self)
        self.p = p if p is None else validator.check_number("p", p, "[0, 1)")
        self.keep_prob = (
            validator.check_number("keep_prob", keep_prob, "(0, 1]") if p is None else keep_prob
        )
        self._stream = random_state.RandomStream()

    def _get_keep_prob(self) -> float:
        return self.keep_prob if self.p is None else 1 - self.p

    def _get_active_keep_prob(self) -> float:
        return self._get_keep_prob() if self.training else 1.0

    def construct(self, x: Tensor) -> Tensor:
        keep_prob = self._get_active_keep_prob()
        if keep_prob == 1:
            return x
        return self._apply_dropout(x, random_state.draw_key(self._stream), keep_prob)

    def _draw_attention_options(self) -> dict[str, object]:
        """The arguments with which `functional.attention` applies this layer to its weights."""
        keep_prob = self._get_active_keep_prob()
        if keep_prob == 1:
            return {}
        return {"dropout_key": random_state.draw_key(self._stream), "keep_prob": keep_prob}

    def _apply_dropout(self, x: Tensor, key: Array, keep_prob: float) -> Tensor:
        return apply_operation(F.dropout, x, key, keep_prob)[0]

    def extend_repr(self) -> str:
        return f"keep_prob={self.keep_prob}" if self.p is None else f"p={self.p}"


class _ChannelDropoutBase(Dropout):
    _spatial_rank: int

    def __init__(self, p: float = 0.5) -> None:
        super().__init__()
        self.p = ArgumentValidator(self).check_number("p", p, "[0, 1]")
        self.keep_prob = 1 - p

    def _apply_dropout(self, x: Tensor, key: Array, keep_prob: float) -> Tensor:
        check_rank(self, "x", x, self._spatial_rank + 1, self._spatial_rank + 2)
        return apply_operation(F.channel_dropout, x, key, keep_prob, self._spatial_rank)[0]


class Dropout1d(_ChannelDropoutBase):
    """In training mode, zeroes entire channels of [N, C, L] sequences with probability `p`."""

    _spatial_rank = 1


class Dropout2d(_ChannelDropoutBase):
    """In training mode, zeroes entire channels of NCHW images with probability `p`."""

    _spatial_rank = 2
    dropout2d = DerivedAttribute(lambda layer: ops.Dropout2D(layer.keep_prob))


class Dropout3d(_ChannelDropoutBase):
    """In training mode, zeroes entire channels of NCDHW volumes with probability `p`."""

    _spatial_rank = 3
    dropout3d = DerivedAttribute(lambda layer: ops.Dropout3D(layer.keep_prob))
