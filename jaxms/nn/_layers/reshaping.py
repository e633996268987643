"""Layers that rearrange axes."""

from collections.abc import Sequence

from jaxms import ops
from jaxms.core.tensor import Tensor
from jaxms.nn._layers.base import SimpleLayer
from jaxms.validation import ArgumentValidator, normalize_axis


class ChannelShuffle(SimpleLayer):
    """Interleaves the groups of channels of [N, C, ...]."""

    def __init__(self, groups: int) -> None:
        super().__init__()
        self.groups = ArgumentValidator(self).check_int("groups", groups, 1)

    def construct(self, x: Tensor) -> Tensor:
        return ops.channel_shuffle(x, self.groups)


class PixelUnshuffle(SimpleLayer):
    """Rearranges [N, C, H·r, W·r] into [N, C·r², H, W], where r is `downscale_factor`."""

    def __init__(self, downscale_factor: int) -> None:
        super().__init__()
        validator = ArgumentValidator(self)
        self.downscale_factor = validator.check_int("downscale_factor", downscale_factor, 1)

    def construct(self, input: Tensor) -> Tensor:
        return ops.pixel_unshuffle(input, self.downscale_factor)


class Unflatten(SimpleLayer):
    """Splits `axis` into axes of the sizes `unflattened_size`."""

    def __init__(self, axis: int, unflattened_size: Sequence[int]) -> None:
        super().__init__()
        validator = ArgumentValidator(self)
        self.axis = validator.check_int("axis", axis)
        validator.check_type("unflattened_size", unflattened_size, tuple | list, "a tuple or list")
        self.unflattened_size = tuple(unflattened_size)

    def construct(self, input_x: Tensor) -> Tensor:
        shape, axis = input_x.shape, normalize_axis(self.axis, input_x.ndim)
        return input_x.reshape((*shape[:axis], *self.unflattened_size, *shape[axis + 1 :]))
