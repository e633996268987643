"""Padding layers. Widths are one int, or (left, right, top, bottom, front, back)."""

from typing import ClassVar

from jaxms import functional as F
from jaxms.core.tensor import Tensor
from jaxms.core.tensor.boundary import apply_operation
from jaxms.nn._layers.base import SimpleLayer
from jaxms.typing import IntOrInts
from jaxms.validation import ArgumentValidator


class PaddingBase(SimpleLayer):
    """Pads the last `_spatial_rank` axes in the mode `_mode` of `functional.pad`."""

    _spatial_rank: ClassVar[int]
    _mode: ClassVar[str] = "constant"
    value: float = 0

    def __init__(self, padding: IntOrInts) -> None:
        super().__init__()
        validator, count = ArgumentValidator(self), 2 * self._spatial_rank
        widths = padding if isinstance(padding, tuple | list) else (padding,) * count
        self.padding = tuple(validator.check_int("padding", width) for width in widths)
        if len(widths) % 2 or (len(widths) > count and self._mode == "constant"):
            expected = f"an int or up to {self._spatial_rank} pairs of ints"
            raise validator.make_error(ValueError, "padding", expected, padding)

    def _pad(self, x: Tensor) -> Tensor:
        y = apply_operation(F.pad, x, self.padding, self._mode, self.value)
        if self._mode == "reflect" and any(
            width >= x.shape[-1 - i // 2] for i, width in enumerate(self.padding)
        ):
            expected = f"less than the padded sizes of the shape {x.shape}"
            raise ArgumentValidator(self).make_error(ValueError, "padding", expected, self.padding)
        return y

    def construct(self, x: Tensor) -> Tensor:
        return self._pad(x)

    def extend_repr(self) -> str:
        return f"padding={self.padding}"


class ConstantPaddingBase(PaddingBase):
    """Pads with `value`."""

    def __init__(self, padding: IntOrInts, value: float) -> None:
        super().__init__(padding)
        self.value = ArgumentValidator(self).check_type("value", value, int | float, "a number")


class ConstantPad1d(ConstantPaddingBase):
    """Pads the last axis with a constant."""

    _spatial_rank = 1


class ConstantPad2d(ConstantPaddingBase):
    """Pads the last two axes with a constant."""

    _spatial_rank = 2


class ConstantPad3d(ConstantPaddingBase):
    """Pads the last three axes with a constant."""

    _spatial_rank = 3


class ZeroPad2d(PaddingBase):
    """Pads the last two axes with zeros."""

    _spatial_rank = 2


class ReflectionPad1d(PaddingBase):
    """Pads the last axis by reflection, without repeating the edge."""

    _spatial_rank = 1
    _mode = "reflect"


class ReflectionPad2d(PaddingBase):
    """Pads the last two axes by reflection, without repeating the edge."""

    _spatial_rank = 2
    _mode = "reflect"


class ReflectionPad3d(PaddingBase):
    """Pads the last three axes by reflection, without repeating the edge."""

    _spatial_rank = 3
    _mode = "reflect"


class ReplicationPad1d(PaddingBase):
    """Pads the last axis by repeating the edge."""

    _spatial_rank = 1
    _mode = "replicate"


class ReplicationPad2d(PaddingBase):
    """Pads the last two axes by repeating the edge."""

    _spatial_rank = 2
    _mode = "replicate"


class ReplicationPad3d(PaddingBase):
    """Pads the last three axes by repeating the edge."""

    _spatial_rank = 3
    _mode = "replicate"
