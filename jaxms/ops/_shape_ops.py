"""Padding, repeating, reversing, and selecting diagonals and triangles."""

import math
from collections.abc import Sequence

from jaxms import functional as F
from jaxms.core.tensor import Tensor
from jaxms.core.tensor.boundary import (
    apply_operation,
    to_static_argument,
)
from jaxms.core.tensor.views import apply_view
from jaxms.ops import _arrays
from jaxms.ops._primitive import Primitive, UnaryPrimitive
from jaxms.typing import Axes, IntOrInts
from jaxms.validation import ArgumentValidator

__all__ = [
    "DepthToSpace", "DiagPart", "MirrorPad", "Pad", "ReverseSequence", "ReverseV2", "diagonal",
    "flip", "pad", "pixel_shuffle", "repeat_elements", "repeat_interleave", "reverse_sequence",
    "roll", "tril", "triu",
]  # fmt: skip


def diagonal(input: Tensor, offset: int = 0, dim1: int = 0, dim2: int = 1) -> Tensor:
    """Return a diagonal of the axes `dim1` and `dim2`, as the last axis."""
    return apply_view(F.diagonal, input, offset, dim1, dim2)


def flip(input: Tensor, dims: IntOrInts) -> Tensor:
    """Reverse the order of the elements along `dims`."""
    return apply_operation(F.flip, input, dims)


def pad(
    input_x: Tensor,
    padding: Sequence[int] | Sequence[Sequence[int]] | Tensor | None = None,
    mode: str = "constant",
    value: float | None = None,
    *,
    paddings: Sequence[Sequence[int]] | None = None,
) -> Tensor:
    """Pad by (before, after, ...) from the last axis backward, or by 1.x's pair for each axis."""
    validator = ArgumentValidator("pad")
    widths = to_static_argument(validator.resolve_alias(padding=padding, paddings=paddings))
    validator.check_type("padding", widths, tuple, "a tuple, a list or a 1-D Tensor")
    if widths and isinstance(widths[0], tuple):
        return apply_operation(F.pad_axes, input_x, widths, mode, value or 0)
    return apply_operation(F.pad, input_x, widths, mode, value)


def pixel_shuffle(input: Tensor, upscale_factor: int) -> Tensor:
    """Rearrange [..., C·r², H, W] to [..., C, H·r, W·r], where r is `upscale_factor`."""
    batch_shape = _arrays.shape(input)[:-3]
    if input.ndim < 3:
        validator = ArgumentValidator("pixel_shuffle")
        raise validator.make_error(ValueError, "input", "of rank 3 or more", input.shape)
    if input.ndim == 4:
        return apply_operation(F.depth_to_space, input, upscale_factor, True)
    images = _arrays.reshape(input, (math.prod(batch_shape), *input.shape[-3:]))
    output = apply_operation(F.depth_to_space, images, upscale_factor, True)
    return _arrays.reshape(output, batch_shape + output.shape[1:])


def repeat_elements(x: Tensor, rep: int, axis: int = 0) -> Tensor:
    """Repeat each slice along `axis` `rep` times."""
    return apply_operation(F.repeat_interleave, x, rep, axis)


def repeat_interleave(
    input: Tensor, repeats: IntOrInts | Tensor, axis: int | None = None
) -> Tensor:
    """Repeat each slice along `axis` `repeats` times. Without `axis`, flatten first."""
    return apply_operation(F.repeat_interleave, input, repeats, axis)


def reverse_sequence(x: Tensor, seq_lengths: Tensor, seq_dim: int, batch_dim: int = 0) -> Tensor:
    """Reverse the first `seq_lengths[i]` steps of each sample i."""
    return apply_operation(F.reverse_sequence, x, seq_lengths, seq_dim, batch_dim)


def roll(input: Tensor, shifts: IntOrInts, dims: Axes = None) -> Tensor:
    """Shift the elements circularly along `dims`."""
    return apply_operation(F.roll, input, shifts, dims)


def tril(input: Tensor, diagonal: int = 0) -> Tensor:
    """Zero the elements above a diagonal of the last two axes."""
    return apply_operation(F.tril, input, diagonal)


def triu(input: Tensor, diagonal: int = 0) -> Tensor:
    """Zero the elements below a diagonal of the last two axes."""
    return apply_operation(F.triu, input, diagonal)


class DepthToSpace(Primitive):
    """Rearranges [N, r²·C, H, W] to [N, C, H·r, W·r], where r is `block_size`."""

    def __init__(self, block_size: int) -> None:
        self.block_size = self._validator.check_int("block_size", block_size, 2)

    def __call__(self, x: Tensor) -> Tensor:
        return apply_operation(F.depth_to_space, x, self.block_size)


class DiagPart(UnaryPrimitive, operation=F.diag_part):
    """The diagonal of a Tensor of shape [D₁, ..., Dₖ, D₁, ..., Dₖ]."""


class MirrorPad(Primitive):
    """Pads by reflection. The edge element is repeated only in the mode "SYMMETRIC"."""

    def __init__(self, mode: str = "REFLECT") -> None:
        self.mode = self._validator.check_choice("mode", mode, ("reflect", "symmetric"))

    def __call__(self, input_x: Tensor, paddings: Tensor | Sequence[Sequence[int]]) -> Tensor:
        return apply_operation(F.pad_axes, input_x, paddings, self.mode)


class Pad(Primitive):
    """Pads with zeros by a (before, after) pair for each axis."""

    def __init__(self, paddings: Sequence[Sequence[int]]) -> None:
        self.paddings = to_static_argument(paddings)

    def __call__(self, input_x: Tensor) -> Tensor:
        return apply_operation(F.pad_axes, input_x, self.paddings)


class ReverseSequence(Primitive):
    """Reverses the first `seq_lengths[i]` steps of each sample i."""

    def __init__(self, seq_dim: int, batch_dim: int = 0) -> None:
        self.seq_dim = self._validator.check_int("seq_dim", seq_dim)
        self.batch_dim = self._validator.check_int("batch_dim", batch_dim)

    def __call__(self, x: Tensor, seq_lengths: Tensor) -> Tensor:
        return apply_operation(F.reverse_sequence, x, seq_lengths, self.seq_dim, self.batch_dim)


class ReverseV2(Primitive):
    """Reverses the order of the elements along `axis`."""

    def __init__(self, axis: IntOrInts) -> None:
        self.axis = self._validator.check_axes("axis", axis)

    def __call__(self, input: Tensor) -> Tensor:
        return apply_operation(F.flip, input, self.axis)
