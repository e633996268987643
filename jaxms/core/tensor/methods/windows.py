"""Tensor methods that are operations of layers: shrinkage, and the windows of images."""

from __future__ import annotations

from typing import TYPE_CHECKING

from jaxms import functional as F
from jaxms.core.tensor.boundary import apply_operation, to_static_argument
from jaxms.core.tensor.methods.shapes import ShapeMethods
from jaxms.typing import IntOrInts

if TYPE_CHECKING:
    from jaxms.core.tensor.tensor import Tensor


def _to_pairs(*arguments: IntOrInts | Tensor) -> list[tuple[int, ...]]:
    values = (x if isinstance(x, tuple) else (x,) for x in to_static_argument(arguments))
    return [value * 2 if len(value) == 1 else value for value in values]


class WindowMethods(ShapeMethods):
    __slots__ = ()

    def hardshrink(self, lambd: float = 0.5) -> Tensor:
        return apply_operation(F.hardshrink, self, lambd)

    def soft_shrink(self, lambd: float = 0.5) -> Tensor:
        return apply_operation(F.softshrink, self, lambd)

    def unfold(
        self,
        kernel_size: IntOrInts,
        dilation: IntOrInts = 1,
        padding: IntOrInts = 0,
        stride: IntOrInts = 1,
    ) -> Tensor:
        """Extract the windows of NCHW images as columns, [N, C·kh·kw, windows]."""
        return apply_operation(F.unfold, self, *_to_pairs(kernel_size, dilation, padding, stride))

    def fold(
        self,
        output_size: IntOrInts | Tensor,
        kernel_size: IntOrInts,
        dilation: IntOrInts = 1,
        padding: IntOrInts = 0,
        stride: IntOrInts = 1,
    ) -> Tensor:
        """Sum the columns of `unfold` into images of `output_size`."""
        sizes = _to_pairs(output_size, kernel_size, dilation, padding, stride)
        return apply_operation(F.fold, self, *sizes)

    def col2im(
        self,
        output_size: IntOrInts | Tensor,
        kernel_size: IntOrInts,
        dilation: IntOrInts,
        padding_value: IntOrInts,
        stride: IntOrInts,
    ) -> Tensor:
        """`fold` of columns [N, C, kh·kw, windows]. `padding_value` is the padding's width."""
        return self.flatten(1, 2).fold(output_size, kernel_size, dilation, padding_value, stride)
