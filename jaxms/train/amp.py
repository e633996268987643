"""Mixed precision. Weights and their gradients keep their dtype at every level.

| Level | Computed in float16 or bfloat16 |
|---|---|
| O0 | Nothing |
| O1, auto | Matrix products and convolutions, whose results are cast to float32 |
| O2 | Everything but BatchNorm and LayerNorm |
| O3 | Everything |
"""

import functools
import inspect
from collections.abc import Callable, Sequence
from typing import Any, TypeVar, cast

from jaxms import nn, ops
from jaxms.core.cell.execution import cast_floats
from jaxms.core.runtime import dtypes
from jaxms.core.tensor import Tensor, boundary
from jaxms.nn._layers.normalization import _BatchNorm
from jaxms.ops._float_status import all_finite
from jaxms.train._loss_scale import (
    DynamicLossScaleManager,
    DynamicLossScaler,
    FixedLossScaleManager,
    LossScaleManager,
    LossScaler,
    StaticLossScaler,
)
from jaxms.validation import ArgumentValidator

__all__ = [
    "DynamicLossScaleManager",
    "DynamicLossScaler",
    "FixedLossScaleManager",
    "LossScaleManager",
    "LossScaler",
    "StaticLossScaler",
    "all_finite",
    "auto_mixed_precision",
    "build_train_network",
    "custom_mixed_precision",
    "get_black_list",
    "get_white_list",
]
_LEVELS = ("O0", "O1", "O2", "O3", "auto")
_LEVEL_DEFAULT: Any = object()
_Network = TypeVar("_Network", bound=Callable[..., Any])


def _check_dtype(validator: ArgumentValidator, dtype: dtypes.Type) -> None:
    if dtype not in (dtypes.float16, dtypes.bfloat16):
        raise validator.make_error(ValueError, "dtype", "float16 or bfloat16", dtype)


def _cast_all_except(network: nn.Cell, dtype: dtypes.Type, classes: Sequence[type]) -> None:
    network.to_float(dtype)
    for _, cell in network.cells_and_names():
        if isinstance(cell, tuple(classes)):
            cell.to_float(dtypes.float32)._output_dtype = dtype
    network._output_dtype = dtypes.float32


def _autocast_function(function: _Network, dtype: dtypes.Type) -> _Network:
    @functools.wraps(function)
    def call_with_autocast(*args: Any, **kwargs: Any) -> Any:
        token = boundary.autocast_dtype.set(boundary.MatmulAutocast(dtype))
        try:
            return function(*args, **kwargs)
        finally:
            boundary.autocast_dtype.reset(token)

    return cast(_Network, call_with_autocast)


def auto_mixed_precision(
    network: _Network, amp_level: str = "O0", dtype: dtypes.Type = dtypes.float16
) -> _Network:
    """Apply `amp_level` to a Cell in place, and return it. Its outputs are float32.

    At the level "auto", `network` may also be a function, which is wrapped.
    """
    validator = ArgumentValidator("auto_mixed_precision")
    _check_dtype(validator, dtype)
    level = validator.check_choice("amp_level", amp_level, _LEVELS)
    if level == "auto" and inspect.isroutine(network):
        return _autocast_function(network, dtype)
    cell = cast(nn.Cell, validator.check_type("network", network, nn.Cell, "a Cell"))
    if level in ("O1", "auto"):
        cell._compute_dtype = boundary.MatmulAutocast(dtype)
    elif level != "O0":
        _cast_all_except(cell, dtype, (_BatchNorm, nn.LayerNorm) if level == "O2" else ())
    return network


def get_white_list() -> list[type]:
    """Return a new list of the layers and operators that gain from 16 bits."""
    layers = "Conv1d Conv2d Conv3d Conv1dTranspose Conv2dTranspose Conv3dTranspose Dense"
    operators = "Conv2D Conv3D Conv2DTranspose Conv3DTranspose Conv2DBackpropInput MatMul"
    return [
        *(getattr(nn, name) for name in f"{layers} LSTMCell RNNCell GRUCell".split()),
        *(getattr(ops, name) for name in f"{operators} BatchMatMul PReLU ReLU Ger".split()),
    ]


def get_black_list() -> list[type]:
    """Return a new list of the layers that need float32."""
    return [nn.BatchNorm1d, nn.BatchNorm2d, nn.BatchNorm3d, nn.LayerNorm]


class _CastOperator:
    """An operator that computes in `dtype`, and returns float32."""

    def __init__(self, operator: ops.Primitive, dtype: dtypes.Type) -> None:
        self.operator, self.dtype = operator, dtype

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        args, kwargs = cast_floats(self.dtype, (args, kwargs))
        return cast_floats(dtypes.float32, self.operator(*args, **kwargs))

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "operator"), name)


def _cast_listed(cell: nn.Cell, dtype: dtypes.Type, classes: Sequence[type]) -> None:
    """Cast the children and operators of `cell` that are of `classes`, recursively."""
    for name, value in list(vars(cell).items()):
        if isinstance(value, ops.Primitive) and type(value) in classes:
            setattr(cell, name, _CastOperator(value, dtype))
    for child in cell.cells():
        if child._compute_dtype is not None:  # by the user's own `to_float`
            continue
        if type(child) in classes:
            child.to_float(dtype)._output_dtype = dtypes.float32
        else:
            _cast_listed(child, dtype, classes)


def custom_mixed_precision(
    network: nn.Cell,
    *,
    white_list: list[type] | None = None,
    black_list: list[type] | None = None,
    dtype: dtypes.Type = dtypes.float16,
) -> nn.Cell:
    """Compute in `dtype` the layers and operators of `white_list`, or all but `black_list`.

    It changes `network` in place. A listed operator must be an attribute of a Cell.
    """
    validator = ArgumentValidator("custom_mixed_precision")
    validator.check_type("network", network, nn.Cell, "a Cell")
    _check_dtype(validator, dtype)
    if (white_list is None) == (black_list is None):
        expected = "given if and only if 'black_list' is not"
        raise validator.make_error(ValueError, "white_list", expected, white_list)
    name, classes = ("white_list", white_list) if black_list is None else ("black_list", black_list)
    bases = (nn.Cell, ops.Primitive) if black_list is None else (nn.Cell,)
    for item in validator.check_type(name, classes, list, "a list") or ():
        if not (isinstance(item, type) and issubclass(item, bases)):
            expected = "a list of subclasses of " + " or ".join(base.__name__ for base in bases)
            raise validator.make_error(TypeError, name, expected, item)
    (_cast_listed if black_list is None else _cast_all_except)(network, dtype, classes or ())
    return network


def build_train_network(
    network: nn.Cell,
    optimizer: nn.Optimizer,
    loss_fn: Callable[..., Tensor] | None = None,
    level: str = "O0",
    boost_level: str = "O0",
    *,
    cast_model_type: dtypes.Type | None = None,
    keep_batchnorm_fp32: bool | None = None,
    loss_scale_manager: LossScaleManager | None = _LEVEL_DEFAULT,
) -> nn.TrainOneStepCell:
    """Return a training step at `level`. O2 has a dynamic loss scale by default."""
    validator = ArgumentValidator("build_train_network")
    level = validator.check_choice("level", level, _LEVELS)
    validator.check_supported("boost_level", boost_level, "O0")
    if loss_scale_manager is _LEVEL_DEFAULT:
        loss_scale_manager = DynamicLossScaleManager() if level == "O2" else None
    if cast_model_type == dtypes.float32:
        level = "O0" if level in ("O2", "O3") else level
    elif cast_model_type is not None or level in ("O2", "O3"):
        if keep_batchnorm_fp32 is None:
            keep_batchnorm_fp32 = level == "O2"
        level = "O2" if keep_batchnorm_fp32 else "O3"
    dtype = dtypes.bfloat16 if cast_model_type == dtypes.bfloat16 else dtypes.float16
    network = auto_mixed_precision(network, level, dtype)
    network = network if loss_fn is None else nn.WithLossCell(network, loss_fn)
    if loss_scale_manager is None:
        cells = (cell for _, cell in network.cells_and_names())
        sens = next(
            (1 / c.micro_size for c in cells if isinstance(c, nn.GradAccumulationCell)), None
        )
        return nn.TrainOneStepCell(network, optimizer, sens).set_train()
    update_cell = loss_scale_manager.get_update_cell()
    if update_cell is None:
        scale = loss_scale_manager.get_loss_scale()
        return nn.TrainOneStepCell(network, optimizer, scale).set_train()
    return nn.TrainOneStepWithLossScaleCell(network, optimizer, update_cell).set_train()
