"""Transforms for any column."""

import enum
import operator as operators
from collections.abc import Sequence
from dataclasses import dataclass
from types import EllipsisType
from typing import Any

import numpy as np
import numpy.typing as npt

from jaxms.core.runtime import dtypes
from jaxms.dataset import _columns, _random
from jaxms.dataset._columns import Operation
from jaxms.typing import DTypeLike
from jaxms.validation import ArgumentValidator


class Transform:
    """The base class of the built-in transforms, which are thread-safe."""

    def is_built_in(self) -> bool:
        """Return whether jaxms defines this transform and all that it contains."""
        return type(self).__module__.startswith("jaxms.") and all(
            isinstance(child, Transform) and child.is_built_in() for child in self._list_children()
        )

    def _list_children(self) -> Sequence[Operation]:
        """Return the callables that this transform applies."""
        return ()


TensorOperation = Transform


class PyTensorOperation:
    """A base class for user-defined transforms. A subclass defines `_execute_py` or `__call__`."""

    def __call__(self, img: Any) -> Any:
        return self._execute_py(img)

    def _execute_py(self, img: Any) -> Any:
        raise NotImplementedError(f"{type(self).__name__} must define '_execute_py'.")


def _apply_transforms(transforms: Sequence[Operation], values: Sequence[Any]) -> Any:
    results = _columns.apply_operations(transforms, values)
    return results[0] if len(results) == 1 else results


@dataclass(eq=False)
class Compose(Transform):
    """Applies `transforms` in sequence."""

    transforms: Sequence[Operation]

    def __post_init__(self) -> None:
        if not isinstance(self.transforms, list | tuple) or not all(map(callable, self.transforms)):
            validator = ArgumentValidator(self)
            raise validator.make_error(
                TypeError, "transforms", "a list of callables", self.transforms
            )

    def _list_children(self) -> Sequence[Operation]:
        return self.transforms

    def __call__(self, *values: Any) -> Any:
        return _apply_transforms(self.transforms, values)


@dataclass(eq=False)
class RandomApply(Compose):
    """Applies all of `transforms` with probability `prob`, otherwise none."""

    prob: float = 0.5

    def __post_init__(self) -> None:
        super().__post_init__()
        ArgumentValidator(self).check_number("prob", self.prob, "[0, 1]")

    def __call__(self, *values: Any) -> Any:
        is_applied = _random.make_row_rng().random() < self.prob
        return _apply_transforms(self.transforms if is_applied else (), values)


class RandomChoice(Compose):
    """Applies one of `transforms`, chosen uniformly."""

    def __call__(self, *values: Any) -> Any:
        return _apply_transforms([_random.make_row_rng().choice(self.transforms)], values)


class RandomOrder(Compose):
    """Applies all of `transforms`, in a random order."""

    def __call__(self, img: Any, *others: Any) -> Any:
        order = _random.make_row_rng().sample(self.transforms, len(self.transforms))
        return _apply_transforms(order, (img, *others))


class Duplicate(Transform):
    """Returns a column and a copy of it."""

    def __call__(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return x, x.copy()


@dataclass(eq=False)
class TypeCast(Transform):
    """Casts a column to `data_type`."""

    data_type: DTypeLike

    def __call__(self, x: npt.ArrayLike) -> np.ndarray:
        return np.asarray(x).astype(self.data_type)


@dataclass(eq=False)
class OneHot(Transform):
    """Encodes labels as rows of `num_classes`: in their dtype, or as float64 if smoothed."""

    num_classes: int
    smoothing_rate: float = 0.0

    def __call__(self, labels: npt.ArrayLike) -> np.ndarray:
        labels = np.asarray(labels)
        if labels.size and not 0 <= labels.min() <= labels.max() < self.num_classes:
            raise RuntimeError(
                f"For 'OneHot', labels must be in [0, {self.num_classes}), but got {labels}."
            )
        one_hot = (labels.squeeze()[..., None] == np.arange(self.num_classes)).astype(labels.dtype)
        if not self.smoothing_rate:
            return one_hot
        return one_hot * (1 - self.smoothing_rate) + self.smoothing_rate / self.num_classes


@dataclass(eq=False)
class Fill(Transform):
    """Replaces each element with `fill_value`, in the column's dtype."""

    fill_value: str | bytes | float

    def __call__(self, x: npt.ArrayLike) -> np.ndarray:
        array = np.asarray(x)
        empty = np.empty([0] * max(array.ndim, 1), array.dtype)
        return _columns.pad_array(empty, array.shape or [1], self.fill_value).reshape(array.shape)


@dataclass(eq=False)
class PadEnd(Transform):
    """Pads or truncates the end of each axis to `pad_shape`. A size of None is left as it is."""

    pad_shape: Sequence[int | None]
    pad_value: str | bytes | float | None = None

    def __call__(self, x: npt.ArrayLike) -> np.ndarray:
        return _columns.pad_array(np.asarray(x), self.pad_shape, self.pad_value)


@dataclass(eq=False)
class Concatenate(Transform):
    """Joins `prepend`, the input vectors and `append`."""

    axis: int = 0
    prepend: np.ndarray | None = None
    append: np.ndarray | None = None

    def __post_init__(self) -> None:
        ArgumentValidator(self).check_number("axis", self.axis, "[-1, 0]")

    def __call__(self, *values: npt.ArrayLike) -> np.ndarray:
        parts = [np.asarray(x) for x in (self.prepend, *values, self.append) if x is not None]
        if any(part.ndim != 1 for part in parts):
            shapes = [part.shape for part in parts]
            raise RuntimeError(f"For 'Concatenate', the inputs must be vectors, but got {shapes}.")
        return np.concatenate(parts)


class Slice(Transform):
    """Selects along each axis with an int, a list of ints or a slice. No axis is removed."""

    def __init__(self, *slices: int | list[int] | slice | EllipsisType | None) -> None:
        self.slices = slices

    def __call__(self, x: npt.ArrayLike) -> np.ndarray:
        array = np.asarray(x)
        for axis, index in enumerate(self.slices):
            if index is not None and index is not Ellipsis:
                array = array[
                    (slice(None),) * axis + ([index] if isinstance(index, int) else index,)
                ]
        return array


class Relational(enum.IntEnum):
    """The comparisons of Mask."""

    EQ = 0
    NE = 1
    GT = 2
    GE = 3
    LT = 4
    LE = 5


@dataclass(eq=False)
class Mask(Transform):
    """Compares each element with `constant`, which is first cast to the column's dtype."""

    operator: Relational
    constant: str | float
    dtype: DTypeLike = dtypes.bool_

    def __call__(self, x: npt.ArrayLike) -> np.ndarray:
        compare = getattr(operators, Relational(self.operator).name.lower())
        return np.asarray(compare(np.asarray(x), Fill(self.constant)(x))).astype(self.dtype)


class Unique(Transform):
    """Returns the distinct values in order of appearance, the index of each element, and counts."""

    def __call__(self, x: npt.ArrayLike) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        unique = np.unique_all(np.ravel(x))
        order = unique.indices.argsort()
        indices = order.argsort()[unique.inverse_indices]
        return (
            unique.values[order],
            np.asarray(indices, np.int32),
            unique.counts[order].astype(np.int32),
        )
