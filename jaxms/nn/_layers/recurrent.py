"""Recurrent layers, and their single-step cells."""

import math
from collections.abc import Sequence
from typing import TypeAlias

from jaxms import functional as F
from jaxms import ops
from jaxms.core.cell import Cell
from jaxms.core.runtime import dtypes
from jaxms.core.tensor import Tensor
from jaxms.core.tensor.boundary import apply_operation
from jaxms.core.variables.initializers import Uniform, initializer
from jaxms.core.variables.parameter import Parameter, ParameterTuple
from jaxms.functional.recurrent import GATE_COUNTS
from jaxms.nn._layers.dropout import Dropout
from jaxms.ops._recurrent import run_stacked_layers
from jaxms.typing import DTypeLike
from jaxms.validation import ArgumentValidator

State: TypeAlias = Tensor | tuple[Tensor, Tensor]
"""The hidden state h, or (h, c) for an LSTM."""


def _make_weights(
    mode: str, input_size: int, hidden_size: int, has_bias: bool, dtype: DTypeLike, suffix: str = ""
) -> list[Parameter]:
    shapes: dict[str, tuple[int, ...]] = {"weight_ih": (input_size,), "weight_hh": (hidden_size,)}
    if has_bias:
        shapes |= {"bias_ih": (), "bias_hh": ()}
    init = Uniform(1 / math.sqrt(hidden_size))
    return [
        Parameter(
            initializer(init, (GATE_COUNTS[mode] * hidden_size, *shape), dtype), name + suffix
        )
        for name, shape in shapes.items()
    ]


def _get_rnn_mode(layer: Cell, nonlinearity: str) -> str:
    return "RNN_" + ArgumentValidator(layer).check_choice(
        "nonlinearity", nonlinearity, ("TANH", "RELU")
    )


class _RNNBase(Cell):
    """Stacked recurrent layers. Returns the last layer's outputs and every layer's final state.

    x is [steps, batch, features] unless `batch_first`. A state is shaped
    [layers·directions, batch, hidden].
    """

    mode: str

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        num_layers: int = 1,
        has_bias: bool = True,
        batch_first: bool = False,
        dropout: float = 0.0,
        bidirectional: bool = False,
        dtype: DTypeLike = dtypes.float32,
    ) -> None:
        super().__init__()
        validator = ArgumentValidator(self)
        self.input_size = validator.check_int("input_size", input_size, 1)
        self.hidden_size = validator.check_int("hidden_size", hidden_size, 1)
        self.num_layers = validator.check_int("num_layers", num_layers, 1)
        self.has_bias = validator.check_bool("has_bias", has_bias)
        self.batch_first = validator.check_bool("batch_first", batch_first)
        self.bidirectional = validator.check_bool("bidirectional", bidirectional)
        self.dropout, self.dropout_op = dropout, Dropout(p=dropout)
        suffixes = ("", "_reverse")[: 1 + bidirectional]
        input_sizes = [input_size] + [hidden_size * len(suffixes)] * (num_layers - 1)
        weights_by_layer = [
            _make_weights(self.mode, size, hidden_size, has_bias, dtype, f"_l{layer}{suffix}")
            for layer, size in enumerate(input_sizes)
            for suffix in suffixes
        ]
        w_ih, w_hh, *biases = map(ParameterTuple, zip(*weights_by_layer, strict=True))
        self.w_ih_list, self.w_hh_list = w_ih, w_hh
        self.b_ih_list, self.b_hh_list = biases or (ParameterTuple(()), ParameterTuple(()))

    def construct(
        self, x: Tensor, hx: State | None = None, seq_length: Tensor | None = None
    ) -> tuple[Tensor, State]:
        if getattr(x, "ndim", None) != 3:
            raise ArgumentValidator(self).make_error(
                ValueError, "x", "a Tensor of rank 3", getattr(x, "shape", x)
            )
        x = x.swapaxes(0, 1) if self.batch_first else x
        initial_state = self._get_initial_state(x, hx)
        weight_lists = filter(len, (self.w_ih_list, self.w_hh_list, self.b_ih_list, self.b_hh_list))
        weights_by_layer = [
            [weight.to(x.dtype) for weight in weights]
            for weights in zip(*weight_lists, strict=True)
        ]
        direction_count = 1 + self.bidirectional
        y, h, *c = run_stacked_layers(
            x,
            initial_state,
            weights_by_layer,
            seq_length,
            self.mode,
            direction_count,
            self.dropout_op,
        )
        return y.swapaxes(0, 1) if self.batch_first else y, (h, c[0]) if c else h

    def _get_initial_state(self, x: Tensor, hx: State | None) -> Sequence[Tensor]:
        """Return [h], or [h, c] for an LSTM: `hx` after a check of its shapes, or zeros."""
        shape = (len(self.w_ih_list), x.shape[1], self.hidden_size)
        count = 2 if self.mode == "LSTM" else 1
        if hx is None:
            return [ops.zeros(shape, x.dtype)] * count
        state = hx if isinstance(hx, tuple | list) else [hx]
        if [getattr(tensor, "shape", None) for tensor in state] != [shape] * count:
            expected = f"{count} Tensor(s) of shape {shape}"
            raise ArgumentValidator(self).make_error(ValueError, "hx", expected, hx)
        return state

    def extend_repr(self) -> str:
        return f"{self.input_size}, {self.hidden_size}, num_layers={self.num_layers}"


class LSTM(_RNNBase):
    """Long short-term memory: (x, (h, c), seq_length) returns (y, (h, c)). Gates are i, f, g, o."""

    mode = "LSTM"


class GRU(_RNNBase):
    """Gated recurrent units: (x, h, seq_length) returns (y, h). Gates are r, z, n."""

    mode = "GRU"


class RNN(_RNNBase):
    """An Elman network: (x, h, seq_length) returns (y, h)."""

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        num_layers: int = 1,
        has_bias: bool = True,
        batch_first: bool = False,
        dropout: float = 0.0,
        bidirectional: bool = False,
        dtype: DTypeLike = dtypes.float32,
        *,
        nonlinearity: str = "tanh",
    ) -> None:
        self.mode = _get_rnn_mode(self, nonlinearity)
        super().__init__(
            input_size,
            hidden_size,
            num_layers,
            has_bias,
            batch_first,
            dropout,
            bidirectional,
            dtype,
        )


class _RNNCellBase(Cell):
    mode: str

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        has_bias: bool = True,
        dtype: DTypeLike = dtypes.float32,
    ) -> None:
        super().__init__()
        validator = ArgumentValidator(self)
        self.input_size = validator.check_int("input_size", input_size, 1)
        self.hidden_size = validator.check_int("hidden_size", hidden_size, 1)
        weights = _make_weights(
            self.mode, input_size, hidden_size, validator.check_bool("has_bias", has_bias), dtype
        )
        self.weight_ih, self.weight_hh = weights[:2]
        self.bias_ih = weights[2] if has_bias else None
        self.bias_hh = weights[3] if has_bias else None

    def construct(self, x: Tensor, hx: State) -> State:
        weights = (self.weight_ih, self.weight_hh, self.bias_ih, self.bias_hh)
        state = apply_operation(
            F.recurrent_step, x, hx if self.mode == "LSTM" else [hx], *weights, self.mode
        )
        return state if self.mode == "LSTM" else state[0]


class LSTMCell(_RNNCellBase):
    """One step of an LSTM: (x, (h, c)) returns (h, c)."""

    mode = "LSTM"


class GRUCell(_RNNCellBase):
    """One step of a GRU: (x, h) returns h."""

    mode = "GRU"


class RNNCell(_RNNCellBase):
    """One step of an Elman network: (x, h) returns h."""

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        has_bias: bool = True,
        nonlinearity: str = "tanh",
        dtype: DTypeLike = dtypes.float32,
    ) -> None:
        self.mode = _get_rnn_mode(self, nonlinearity)
        super().__init__(input_size, hidden_size, has_bias, dtype)
