"""The position of `Model` in its dataset, which is saved and loaded with the optimizer."""

import weakref
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from jaxms import nn
from jaxms.nn._optimizers.base import OptimizerCell

KEY = "jaxms_training_position"


class TrainingPosition(NamedTuple):
    """The next batch to train on. The dataset's fields are -1 for a plain iterable."""

    epoch_index: int
    step_count: int
    epoch_length: int
    dataset_seed: int = -1
    dataset_epoch_index: int = -1
    dataset_row_index: int = -1


_current_positions: weakref.WeakKeyDictionary[nn.Cell, TrainingPosition]
_loaded_positions: weakref.WeakKeyDictionary[nn.Cell, TrainingPosition]
_current_positions, _loaded_positions = weakref.WeakKeyDictionary(), weakref.WeakKeyDictionary()


def find_optimizers(net: nn.Cell) -> list[nn.Cell]:
    return [cell for _, cell in net.cells_and_names() if isinstance(cell, OptimizerCell)]


def set_current_position(optimizers: Iterable[nn.Cell], position: TrainingPosition) -> None:
    for optimizer in optimizers:
        _current_positions[optimizer] = position


def collect_values(net: nn.Cell) -> dict[str, np.ndarray]:
    """Return the array to save by its checkpoint key, if `Model` has trained `net`'s optimizer."""
    position = next(filter(None, map(_current_positions.get, find_optimizers(net))), None)
    return {} if position is None else {KEY: np.array(position, np.int64)}


def parse_position(stored: Mapping[str, Any]) -> TrainingPosition | None:
    """Return the position among the entries of a checkpoint, if there is one."""
    if KEY not in stored:
        return None
    values, field_count = np.asarray(stored[KEY]), len(TrainingPosition._fields)
    if (values.shape, values.dtype) != ((field_count,), np.int64):
        raise RuntimeError(
            f"For 'load_param_into_net', '{KEY}' must be int64 with shape ({field_count},), but "
            f"got {values.dtype} with shape {values.shape}."
        )
    return TrainingPosition(*values.tolist())


def set_loaded_position(net: nn.Cell, position: TrainingPosition | None) -> None:
    """Keep `position` for the next training run of the optimizers in `net`."""
    for optimizer in find_optimizers(net):
        for positions in (_current_positions, _loaded_positions):
            positions.pop(optimizer, None)
            if position is not None:
                positions[optimizer] = position


def pop_loaded_position(net: nn.Cell) -> TrainingPosition | None:
    positions = [_loaded_positions.pop(optimizer, None) for optimizer in find_optimizers(net)]
    return next(filter(None, positions), None)
