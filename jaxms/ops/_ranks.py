"""Checking and adapting the ranks of sequences, images and volumes."""

from collections.abc import Callable
from typing import Any, TypeVar

from jaxms.core.state import trees
from jaxms.core.tensor import Tensor
from jaxms.core.tensor.boundary import is_array, to_static_argument, wrap_if_array
from jaxms.validation import ArgumentValidator

Result = TypeVar("Result")


def check_rank(owner: object, name: str, x: Tensor, *ranks: int) -> None:
    """Raise unless the argument `name` of the operator `owner` is a Tensor of one of `ranks`."""
    if not is_array(x):
        raise ArgumentValidator(owner).make_error(TypeError, name, "a Tensor", x)
    if x.ndim not in ranks:
        expected = f"of rank {' or '.join(map(str, ranks))}"
        raise ArgumentValidator(owner).make_error(ValueError, name, expected, x.shape)


def expand_to_axes(owner: object, name: str, value: object, axis_count: int) -> tuple[Any, ...]:
    """Return one static value for each axis, from a sequence or from one value for all axes."""
    values = to_static_argument(value)
    values = values if isinstance(values, tuple) else (values,)
    if len(values) not in (1, axis_count):
        expected = f"one value or {axis_count} values"
        raise ArgumentValidator(owner).make_error(ValueError, name, expected, value)
    return values * (axis_count // len(values))


def call_batched(
    owner: object, function: Callable[[Tensor], Result], x: Tensor, spatial_rank: int
) -> Result:
    """Apply a function of batched images or volumes to [N, C, *spatial] or [C, *spatial].

    A sequence, with a `spatial_rank` of 1, is passed as an image of height 1.
    """
    check_rank(owner, "input", x, spatial_rank + 1, spatial_rank + 2)
    new_axes = (0,) * (x.ndim == spatial_rank + 1) + (2,) * (spatial_rank == 1)
    if not new_axes:
        return function(x)
    x = wrap_if_array(x)
    for axis in new_axes:
        x = x.expand_dims(axis)
    return trees.map_leaves(lambda y: y.squeeze(new_axes), function(x))


def to_window_sizes(
    owner: object, name: str, value: object, spatial_rank: int, minimum: int = 1
) -> tuple[int, ...]:
    """Return a window's sizes for `call_batched`. The added height has the size `minimum`."""
    validator = ArgumentValidator(owner)
    sizes = expand_to_axes(owner, name, value, spatial_rank)
    return (minimum,) * (spatial_rank == 1) + tuple(
        validator.check_int(name, size, minimum) for size in sizes
    )
