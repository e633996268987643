"""Recurrent operators, on sequences of shape [steps, batch, features]."""

from collections.abc import Callable, Sequence

from jaxms import functional as F
from jaxms.core.tensor import Tensor
from jaxms.core.tensor.boundary import (
    apply_operation,
)
from jaxms.ops._arrays import concat, stack
from jaxms.ops._creation import zeros, zeros_like
from jaxms.ops._primitive import Primitive
from jaxms.ops._stochastic import dropout

__all__ = ["LSTM", "DynamicGRUV2", "DynamicRNN"]


def run_stacked_layers(
    x: Tensor,
    state: Sequence[Tensor],
    weights: Sequence[Sequence[Tensor]],
    lengths: Tensor | None,
    mode: str,
    direction_count: int,
    apply_dropout: Callable[[Tensor], Tensor],
) -> tuple[Tensor, ...]:
    """Return the outputs and the final state of a multi-layer recurrent network.

    `state` and `weights` are ordered by layer, then by direction. `apply_dropout` runs between
    layers.
    """
    final_states = []
    for start in range(0, len(weights), direction_count):
        x = apply_dropout(x) if start else x
        results = [
            apply_operation(
                F.recurrent, x, [s[i] for s in state], weights[i], lengths, mode, i > start
            )
            for i in range(start, start + direction_count)
        ]
        x = concat([result[0] for result in results], 2)
        final_states += [result[1:] for result in results]
    return x, *map(stack, zip(*final_states, strict=True))


class LSTM(Primitive):
    """A multi-layer LSTM. Returns (y, h, c, reserve, state); the last two are placeholders.

    `w` contains the flattened w_ih and w_hh of each layer and direction, then all their biases.
    """

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        num_layers: int,
        has_bias: bool,
        bidirectional: bool,
        dropout: float,
        proj_size: int = 0,
    ) -> None:
        self.input_size = self._validator.check_int("input_size", input_size, 1)
        self.hidden_size = self._validator.check_int("hidden_size", hidden_size, 1)
        self.num_layers = self._validator.check_int("num_layers", num_layers, 1)
        self.has_bias = self._validator.check_bool("has_bias", has_bias)
        self.bidirectional = self._validator.check_bool("bidirectional", bidirectional)
        self.dropout = self._validator.check_number("dropout", dropout, "[0, 1)")
        self.proj_size = self._validator.check_supported("proj_size", proj_size, 0)

    def __call__(self, input: Tensor, h: Tensor, c: Tensor, w: Tensor) -> tuple[Tensor, ...]:
        direction_count = 2 if self.bidirectional else 1
        weights = self._unpack_weights(w, direction_count)
        results = run_stacked_layers(
            input,
            (h, c),
            weights,
            None,
            "LSTM",
            direction_count,
            lambda y: dropout(y, self.dropout),
        )
        return *results, zeros((1, 1), input.dtype), zeros((1, 1), input.dtype)

    def _unpack_weights(self, w: Tensor, direction_count: int) -> list[list[Tensor]]:
        """Return [w_ih, w_hh], with [b_ih, b_hh] if `has_bias`, for each layer and direction."""
        hidden_size, gate_size = self.hidden_size, 4 * self.hidden_size
        input_sizes = [self.input_size] * direction_count
        input_sizes += [hidden_size * direction_count] * direction_count * (self.num_layers - 1)
        matrix_sizes = [gate_size * n for size in input_sizes for n in (size, hidden_size)]
        bias_size, single_bias_size = w.size - sum(matrix_sizes), gate_size * len(input_sizes)
        # MindSpore's CPU kernel takes one bias for each layer, and its GPU kernel two.
        if bias_size not in ((single_bias_size, 2 * single_bias_size) if self.has_bias else (0,)):
            raise self._validator.make_error(
                ValueError, "w", f"{sum(matrix_sizes)} weights and their biases", w.shape
            )
        *matrices, biases = w.ravel().split([*matrix_sizes, bias_size])
        weights = [
            [matrix.reshape(gate_size, -1) for matrix in matrices[i : i + 2]]
            for i in range(0, len(matrices), 2)
        ]
        if self.has_bias:
            summed_biases = biases.reshape(len(input_sizes), -1, gate_size).sum(1)
            for layer_weights, bias in zip(weights, summed_biases, strict=True):
                layer_weights += [bias, zeros_like(bias)]
        return weights


def _run_with_gates(
    x: Tensor,
    state: Sequence[Tensor],
    weights: tuple[Tensor, Tensor, Tensor | None, Tensor | None],
    lengths: Tensor | None,
    mode: str,
    gate_order: Sequence[int],
) -> tuple[Tensor, ...]:
    """Run one layer on (w_ih, w_hh, b_ih, b_hh), whose gates are permuted by `gate_order`.

    The matrices have shape [inputs, gates·hidden].
    """
    dtype = state[0].dtype if weights[2] is None else weights[2].dtype
    zero_bias = zeros(weights[0].shape[1], dtype)
    gates = [(zero_bias if w is None else w).to(dtype).T.chunk(len(gate_order)) for w in weights]
    permuted_weights = [concat([chunks[i] for i in gate_order]) for chunks in gates]
    state = [s.reshape(s.shape[-2:]).to(dtype) for s in state]
    return apply_operation(
        F.recurrent, x.to(dtype), state, permuted_weights, lengths, mode, with_gates=True
    )


class DynamicRNN(Primitive):
    """An LSTM that returns (y, h, c, i, j, f, o, tanh c) for every step.

    The gates are [x, h]·w + b, in the order i, j, f, o. The results have the dtype of `b`.
    `is_training` is a hint.
    """

    def __init__(
        self,
        cell_type: str = "LSTM",
        direction: str = "UNIDIRECTIONAL",
        cell_depth: int = 1,
        use_peephole: bool = False,
        keep_prob: float = 1.0,
        cell_clip: float = -1.0,
        num_proj: int = 0,
        time_major: bool = True,
        activation: str = "tanh",
        forget_bias: float = 0.0,
        is_training: bool = True,
    ) -> None:
        validator = self._validator
        validator.check_equal("cell_type", cell_type, "LSTM")
        validator.check_equal("direction", direction, "UNIDIRECTIONAL")
        validator.check_equal("cell_depth", cell_depth, 1)
        validator.check_equal("use_peephole", use_peephole, False)
        validator.check_equal("keep_prob", keep_prob, 1)
        validator.check_equal("cell_clip", cell_clip, -1)
        validator.check_equal("num_proj", num_proj, 0)
        validator.check_equal("time_major", time_major, True)
        validator.check_equal("activation", activation, "tanh")
        self.forget_bias = validator.check_number("forget_bias", forget_bias)

    def __call__(
        self,
        x: Tensor,
        w: Tensor,
        b: Tensor,
        seq_length: Tensor | None,
        init_h: Tensor,
        init_c: Tensor,
    ) -> tuple[Tensor, ...]:
        input_size, hidden_size = x.shape[-1], init_h.shape[-1]
        expected_shape = (input_size + hidden_size, 4 * hidden_size)
        if w.shape != expected_shape:
            raise self._validator.make_error(ValueError, "w", f"of shape {expected_shape}", w.shape)
        forget_bias = zeros_like(b)
        forget_bias[2 * hidden_size : 3 * hidden_size] = self.forget_bias
        weights = (w[:input_size], w[input_size:], b, forget_bias)
        h, c, i, f, j, o = _run_with_gates(
            x, (init_h, init_c), weights, seq_length, "LSTM", (0, 2, 1, 3)
        )
        return h, h, c, i, j, f, o, c.tanh()


class DynamicGRUV2(Primitive):
    """A GRU that returns (y, h, update, reset, new, the hidden term of new) for every step.

    `is_training` is a hint.
    """

    def __init__(
        self,
        direction: str = "UNIDIRECTIONAL",
        cell_depth: int = 1,
        keep_prob: float = 1.0,
        cell_clip: float = -1.0,
        num_proj: int = 0,
        time_major: bool = True,
        activation: str = "tanh",
        gate_order: str = "rzh",
        reset_after: bool = True,
        is_training: bool = True,
    ) -> None:
        validator = self._validator
        validator.check_equal("direction", direction, "UNIDIRECTIONAL")
        validator.check_equal("cell_depth", cell_depth, 1)
        validator.check_equal("keep_prob", keep_prob, 1)
        validator.check_equal("cell_clip", cell_clip, -1)
        validator.check_equal("num_proj", num_proj, 0)
        validator.check_equal("time_major", time_major, True)
        validator.check_equal("activation", activation, "tanh")
        validator.check_equal("reset_after", reset_after, True)
        self.gate_order = validator.check_choice("gate_order", gate_order, ("rzh", "zrh"))

    def __call__(
        self,
        x: Tensor,
        weight_input: Tensor,
        weight_hidden: Tensor,
        bias_input: Tensor | None,
        bias_hidden: Tensor | None,
        seq_length: Tensor | None,
        init_h: Tensor,
    ) -> tuple[Tensor, ...]:
        weights = (weight_input, weight_hidden, bias_input, bias_hidden)
        gate_order = tuple(map(self.gate_order.index, "rzh"))
        h, reset, update, new, hidden_new = _run_with_gates(
            x, (init_h,), weights, seq_length, "GRU", gate_order
        )
        return h, h, update, reset, new, hidden_new
