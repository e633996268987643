"""Helpers in the private modules of `mindspore.ops` that published code imports."""

import math
import operator
from collections.abc import Sequence
from typing import TypeVar

from jaxms import ops
from jaxms.core.tensor import Tensor
from jaxms.core.transforms.custom_function import custom_vjp  # noqa: F401

Operator = TypeVar("Operator")

_primexpr = ops.constexpr
# These are operator classes: calling one returns the comparison.
tuple_lt = list_lt = lambda: operator.lt
tuple_le = list_le = lambda: operator.le
tuple_greater_than = list_greater_than = lambda: operator.gt
tuple_greater_equal = list_greater_equal = lambda: operator.ge


def is_sequence_value_unknown(shape: Sequence[int]) -> bool:
    """Return whether `shape` has a dynamic size. Only the inputs of `set_inputs` do."""
    return any(size < 0 for size in shape)


def is_sequence_shape_unknown(shape: Sequence[int]) -> bool:
    """Return whether `shape` has a dynamic rank."""
    return -2 in shape


class ConvertToDynamic(ops.Primitive):
    """Returns its input. In MindSpore it hides the shape from the compiler."""

    def __init__(self, is_dynamic_rank: bool = False) -> None:
        self.is_dynamic_rank = is_dynamic_rank

    def __call__(self, input: Tensor) -> Tensor:
        return input


def _get_cache_prim(cls: type[Operator]) -> type[Operator]:
    """Return the operator class. Constructing an operator is cheap, so nothing is cached."""
    return cls


def _interploate_ext_make_tuple(input: Tensor, value: float | Sequence[float]) -> tuple[float, ...]:
    """Return `value` for each spatial axis of `input`. The spelling is MindSpore's."""
    return tuple(value) if isinstance(value, Sequence) else (value,) * (input.ndim - 2)


def _interpolate_ext_scale_factor_convert_size(
    input: Tensor, scale_factor: Sequence[float]
) -> list[int]:
    pairs = zip(input.shape[2:], scale_factor, strict=True)
    return [math.floor(size * factor) for size, factor in pairs]
