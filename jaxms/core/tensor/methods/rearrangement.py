"""Tensor methods that move, reverse or cut axes, in terms of those of `shapes`."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from jaxms import functional as F
from jaxms import validation
from jaxms.core.tensor.boundary import apply_operation, to_static_argument
from jaxms.core.tensor.methods.arguments import resolve_required_alias, unpack_variadic
from jaxms.core.tensor.methods.shapes import ShapeMethods, Sizes
from jaxms.core.tensor.views import is_sharing_restricted
from jaxms.typing import ArrayLike, IntOrInts
from jaxms.validation import ArgumentValidator

if TYPE_CHECKING:
    from jaxms.core.tensor.tensor import Tensor


def _slice_axis(x: Any, axis: int, start: int | None, stop: int | None) -> Tensor:
    result = x[(*[slice(None)] * axis, slice(start, stop))]
    return result.copy() if is_sharing_restricted.get() else result


def _normalize_distinct_axes(owner: str, name: str, value: IntOrInts, ndim: int) -> list[int]:
    items = value if isinstance(value, tuple | list) else (value,)
    axes = [validation.normalize_axis(axis, ndim, name) for axis in items]
    if len(set(axes)) < len(axes):
        raise ArgumentValidator(owner).make_error(ValueError, name, "distinct axes", value)
    return axes


class RearrangementMethods(ShapeMethods):
    __slots__ = ()

    def narrow(
        self,
        dim: int | None = None,
        start: int | Tensor | None = None,
        length: int | None = None,
        *,
        axis: int | None = None,
    ) -> Tensor:
        """Return `length` slices along `dim`, from `start`. `axis` is an alias of `dim`."""
        validator = ArgumentValidator("narrow")
        dim = resolve_required_alias("narrow", dim=dim, axis=axis)
        dim = validation.normalize_axis(dim, self.ndim, "dim")
        first, size = validator.check_int("start", to_static_argument(start)), self.shape[dim]
        count = validator.check_int("length", to_static_argument(length), 0)
        first += size if first < 0 else 0
        if not 0 <= first <= size - count:
            expected = f"the start of {count} slices in an axis of size {size}"
            raise validator.make_error(ValueError, "start", expected, start)
        return _slice_axis(self, dim, first, first + count)

    def tensor_split(self, indices_or_sections: IntOrInts, axis: int = 0) -> tuple[Tensor, ...]:
        """Split at the given indices, or into a number of parts whose sizes differ by at most 1."""
        validator, axis = (
            ArgumentValidator("tensor_split"),
            validation.normalize_axis(axis, self.ndim),
        )
        indices = validator.check_axes(
            "indices_or_sections", to_static_argument(indices_or_sections)
        )
        if isinstance(indices, int):
            count = validator.check_int("indices_or_sections", indices, 1)
            size, remainder = divmod(self.shape[axis], count)
            indices = tuple(i * size + min(i, remainder) for i in range(1, count))
        bounds = itertools.pairwise((None, *indices, None))
        return tuple(_slice_axis(self, axis, start, stop) for start, stop in bounds)

    def vsplit(self, indices_or_sections: IntOrInts) -> tuple[Tensor, ...]:
        return self.tensor_split(indices_or_sections, 0)

    def hsplit(self, indices_or_sections: IntOrInts) -> tuple[Tensor, ...]:
        return self.tensor_split(indices_or_sections, 1)

    def dsplit(self, indices_or_sections: IntOrInts) -> tuple[Tensor, ...]:
        return self.tensor_split(indices_or_sections, 2)

    def movedim(self, source: IntOrInts, destination: IntOrInts) -> Tensor:
        """Move the axes `source` to the positions `destination`. The others keep their order."""
        sources = _normalize_distinct_axes("movedim", "source", source, self.ndim)
        targets = _normalize_distinct_axes("movedim", "destination", destination, self.ndim)
        ArgumentValidator("movedim").check_equal("len(destination)", len(targets), len(sources))
        permutation = [axis for axis in range(self.ndim) if axis not in sources]
        for target, axis in sorted(zip(targets, sources, strict=True)):
            permutation.insert(target, axis)
        return self.permute(tuple(permutation))

    moveaxis = movedim

    def swapdims(self, dim0: int, dim1: int) -> Tensor:
        return self.swapaxes(dim0, dim1)

    @property
    def mT(self) -> Tensor:
        """The Tensor with its last two axes swapped."""
        return self.swapaxes(-2, -1)

    def fliplr(self) -> Tensor:
        return self.flip((1,))

    def flipud(self) -> Tensor:
        return self.flip((0,))

    def reverse(self, axis: IntOrInts) -> Tensor:
        return self.flip(axis)

    def reverse_sequence(
        self, seq_lengths: ArrayLike, seq_dim: int = 0, batch_dim: int = 0
    ) -> Tensor:
        """Reverse the first `seq_lengths[i]` steps of each sample i."""
        return apply_operation(F.reverse_sequence, self, seq_lengths, seq_dim, batch_dim)

    def rot90(self, k: int, dims: Sequence[int]) -> Tensor:
        """Rotate `k` times by 90 degrees, from the first axis of `dims` towards the second."""
        validator = ArgumentValidator("rot90")
        validator.check_type("dims", dims, tuple | list, "a tuple or a list")
        validator.check_equal("len(dims)", len(dims), 2)
        first, second = _normalize_distinct_axes("rot90", "dims", dims, self.ndim)
        turns = validator.check_int("k", k) % 4
        flipped = self.flip(((), (second,), (first, second), (first,))[turns])
        return flipped.swapaxes(first, second) if turns % 2 else flipped

    def resize(self, *new_shape: Sizes) -> Tensor:
        """Return the row-major elements in a shape of any size, truncated or padded with zeros."""
        shape = unpack_variadic(new_shape) if new_shape else self.shape
        return apply_operation(F.resize_flat, self, shape)

    def sum_to_size(self, *size: Sizes) -> Tensor:
        """Sum over the axes along which `size` broadcasts to this Tensor's shape."""
        return apply_operation(F.sum_to_size, self, unpack_variadic(size))
