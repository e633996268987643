"""The value of a Tensor that only describes an input, as `Tensor(shape=[None, 3], dtype=...)`."""

import dataclasses
from typing import NoReturn

import numpy as np

from jaxms.core.runtime import dtypes
from jaxms.core.tensor.boundary import to_static_argument
from jaxms.typing import DTypeLike, Shape

UNKNOWN_SIZE, UNKNOWN_RANK = -1, -2


@dataclasses.dataclass(frozen=True)
class Placeholder:
    """A shape and a dtype without elements."""

    shape: Shape
    dtype: np.dtype
    size = 0

    def reject_read(self) -> NoReturn:
        raise ValueError(
            f"A Tensor with the dynamic shape {self.shape} has no values. It can only describe an "
            "input, as in 'Cell.set_inputs'."
        )


def make_from_shape(shape: object, dtype: DTypeLike | None) -> Placeholder | np.ndarray:
    """Return a Placeholder, or zeros if all sizes are known. Any size but an int is unknown."""
    items = (UNKNOWN_RANK,) if shape is None else to_static_argument(shape)
    items = items if isinstance(items, tuple) else (items,)
    sizes = tuple(size if isinstance(size, int) else UNKNOWN_SIZE for size in items)
    is_static = min(sizes, default=0) >= 0
    if dtype is None:
        error_type = TypeError if is_static or shape is None else ValueError
        raise error_type("For 'Tensor', 'dtype' is required without 'input_data' or 'init'.")
    dtype = dtypes.to_dtype(dtype).dtype
    return np.zeros(sizes, dtype) if is_static else Placeholder(sizes, dtype)
