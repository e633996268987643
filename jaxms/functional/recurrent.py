"""Recurrent layers, on sequences shaped [steps, batch, features].

The inputs of all steps are projected in one product before the loop, and the recurrent weight's
gradient is one product after it.
"""

import functools
from collections.abc import Callable, Sequence

import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxms import validation
from jaxms.functional._kernels.barriers import materialize
from jaxms.functional._kernels.dispatch import get_target_platforms
from jaxms.functional._operation import operation
from jaxms.functional._promotion import to_accumulation_dtype
from jaxms.functional.matmul_ops import compute_matmul, dense
from jaxms.typing import PyTree

__all__ = ["recurrent", "recurrent_step"]

_GPU_UNROLL = 8

State = tuple[Array, ...]
# Maps the projections and the state to the new state and the activated gates.
CellFunction = Callable[[State, State], tuple[State, State]]


def _apply_lstm_cell(projections: State, state: State) -> tuple[State, State]:
    i, f, g, o = jnp.split(projections[0], 4, -1)
    i, f, g, o = jax.nn.sigmoid(i), jax.nn.sigmoid(f), jnp.tanh(g), jax.nn.sigmoid(o)
    c = f * state[1] + i * g
    return (o * jnp.tanh(c), c), (i, f, g, o)


def _apply_gru_cell(projections: State, state: State) -> tuple[State, State]:
    (xr, xz, xn), (hr, hz, hn) = (jnp.split(part, 3, -1) for part in projections)
    r, z = jax.nn.sigmoid(xr + hr), jax.nn.sigmoid(xz + hz)
    n = jnp.tanh(xn + r * hn)
    return (n + z * (state[0] - n),), (r, z, n, hn)


def _combine_projections(cell: CellFunction, x: Array, h: Array) -> State:
    """Sum the projections of the input and the hidden state, unless a GRU needs both."""
    return (x, h) if cell is _apply_gru_cell else (x + h,)


CELL_FUNCTIONS: dict[str, CellFunction] = {
    "LSTM": _apply_lstm_cell,
    "GRU": _apply_gru_cell,
    "RNN_TANH": lambda projections, state: ((jnp.tanh(projections[0]),), ()),
    "RNN_RELU": lambda projections, state: ((jax.nn.relu(projections[0]),), ()),
}
GATE_COUNTS = {"LSTM": 4, "GRU": 3, "RNN_TANH": 1, "RNN_RELU": 1}


@operation("RNNCell")
def recurrent_step(
    x: Array,
    state: Sequence[Array],
    w_ih: Array,
    w_hh: Array,
    b_ih: Array | None = None,
    b_hh: Array | None = None,
    mode: str = "LSTM",
) -> tuple[Array, ...]:
    """Apply one step of `recurrent`.

    Args:
        x: The input, [batch, features].
        state: (h, c) for "LSTM", otherwise (h,); each [batch, hidden].
        w_ih: The input weight, [gates·hidden, features].
        w_hh: The recurrent weight, [gates·hidden, hidden].
        b_ih: The input bias, [gates·hidden], or None.
        b_hh: The recurrent bias, [gates·hidden], or None.
        mode: "LSTM", "GRU", "RNN_TANH" or "RNN_RELU".

    Returns:
        The new state, with the shapes of `state`.

    Example:
        >>> zero, weight = jnp.zeros((1, 1)), jnp.zeros((4, 1))  # i = f = o = ½, and g = 0
        >>> F.recurrent_step(zero, (zero, jnp.array([[2.0]])), weight, weight)  # (tanh(c)/2, c)
        (Array([[0.3808]], dtype=float32), Array([[1.]], dtype=float32))
    """
    validation.check_one_of(CELL_FUNCTIONS, mode=mode)
    projections = _combine_projections(
        CELL_FUNCTIONS[mode], dense(x, w_ih, b_ih), dense(state[0], w_hh, b_hh)
    )
    return CELL_FUNCTIONS[mode](projections, tuple(state))[0]


def _get_unroll_count() -> int:
    """On a GPU the host launches each iteration of a loop, which takes longer than one step."""
    return _GPU_UNROLL if get_target_platforms() == ("cuda",) else 1


def _apply_masked_cell(
    cell: CellFunction, projections: State, state: State, is_active: Array | None
) -> tuple[State, State]:
    """Apply `cell`, keeping the state of the samples whose sequence has ended."""
    new_state, gates = cell(projections, state)
    if is_active is not None:
        new_state = tuple(
            jnp.where(is_active, *pair) for pair in zip(new_state, state, strict=True)
        )
    return new_state, gates


def _scan_in_place(
    function: Callable[..., PyTree], state: State, buffers: State, inputs: PyTree, reverse: bool
) -> tuple[State, State, PyTree]:
    """Scan `function(state, rows, input)`, which returns the state, new rows and an output.

    The new rows overwrite those of `buffers`, which saves allocating and zeroing others.
    """

    def run_step(carry: PyTree, step_inputs: PyTree) -> PyTree:
        (state, buffers), (step, step_input) = carry, step_inputs
        rows = tuple(lax.dynamic_index_in_dim(x, step, keepdims=False) for x in buffers)
        state, rows, output = function(state, rows, step_input)
        pairs = zip(buffers, rows, strict=True)
        return (
            state,
            tuple(lax.dynamic_update_index_in_dim(*pair, step, 0) for pair in pairs),
        ), output

    steps = jnp.arange(len(buffers[0]), dtype=jnp.uint32)
    carry, outputs = lax.scan(
        run_step, (state, buffers), (steps, inputs), reverse=reverse, unroll=_get_unroll_count()
    )
    return *carry, outputs


def _run_forward_step(
    cell: CellFunction, weight: Array, bias: Array, state: State, x: Array, is_active: Array | None
) -> tuple[State, State, State]:
    """Return the new state, the gates and the projections."""
    h = compute_matmul(state[0], weight, False, True) + bias[None]
    projections = tuple(map(materialize, _combine_projections(cell, x, h)))
    return *_apply_masked_cell(cell, projections, state, is_active), projections


@functools.partial(jax.custom_vjp, nondiff_argnums=(0, 1))
def _scan_sequence(
    cell: CellFunction,
    reverse: bool,
    weight: Array,
    bias: Array,
    inputs: Array,
    is_active: Array | None,
    state: State,
) -> PyTree:
    """Return the final state, and the states and gates of all steps."""

    def run_step(state: State, step_inputs: PyTree) -> tuple[State, PyTree]:
        state, gates, _ = _run_forward_step(cell, weight, bias, state, *step_inputs)
        return state, (state, gates)

    unroll = _get_unroll_count()
    return lax.scan(run_step, state, (inputs, is_active), reverse=reverse, unroll=unroll)


def _scan_forward(cell: CellFunction, reverse: bool, *arrays: PyTree) -> tuple[PyTree, PyTree]:
    weight, bias, inputs, all_active, initial_state = arrays

    def run_step(state: State, rows: State, is_active: Array | None) -> PyTree:
        new_state, gates, projections = _run_forward_step(
            cell, weight, bias, state, rows[0], is_active
        )
        return new_state, projections, ((new_state, gates), state)

    buffers = (inputs, jnp.zeros_like(inputs)) if cell is _apply_gru_cell else (inputs,)
    final_state, projections, (outputs, previous_states) = _scan_in_place(
        run_step, initial_state, buffers, all_active, reverse
    )
    return (final_state, outputs), (weight, projections, previous_states, all_active)


def _scan_backward(
    cell: CellFunction, reverse: bool, residuals: PyTree, cotangents: PyTree
) -> PyTree:
    """Recompute the gates in each step, which is cheaper than storing JAX's own residuals."""
    weight, all_projections, previous_states, all_active = residuals
    dfinal_state, doutputs = cotangents

    def run_step(dstate: State, projections: State, step_inputs: PyTree) -> PyTree:
        state, is_active, (doutput, dgates) = step_inputs
        apply_cell = functools.partial(_apply_masked_cell, cell, is_active=is_active)
        vjp_function = jax.vjp(apply_cell, projections, state)[1]
        dprojections, (dh, *dc) = vjp_function((tuple(map(jnp.add, dstate, doutput)), dgates))
        dh += compute_matmul(dprojections[-1], weight, False, False)
        return (dh, *dc), dprojections, None

    dinitial_state, dprojections, _ = _scan_in_place(
        run_step,
        dfinal_state,
        all_projections,
        (previous_states, all_active, doutputs),
        not reverse,
    )
    dx, dh, previous_h = dprojections[0], dprojections[-1], previous_states[0]
    dweight = compute_matmul(lax.collapse(dh, 0, 2), lax.collapse(previous_h, 0, 2), True, False)
    dbias = to_accumulation_dtype(dh).sum((0, 1)).astype(dh.dtype)
    return dweight, dbias, dx, None, dinitial_state


_scan_sequence.defvjp(_scan_forward, _scan_backward)


@operation("RNN")
def recurrent(
    x: Array,
    state: Sequence[Array],
    weights: Sequence[Array],
    lengths: Array | None = None,
    mode: str = "LSTM",
    reverse: bool = False,
    with_gates: bool = False,
) -> tuple[Array, ...]:
    """Apply one direction of one recurrent layer to a batch of sequences.

    With p = x·w_ihᵀ + b_ih and q = h·w_hhᵀ + b_hh, each split into its gates, and σ the sigmoid:

    - "LSTM" (Hochreiter and Schmidhuber, 1997) has the gates (i, f, g, o) = p + q.
      c = σ(f)·c + σ(i)·tanh(g), and h = σ(o)·tanh(c).
    - "GRU" (Cho et al., 2014) has the gates (r, z, n). r = σ(p_r + q_r), z = σ(p_z + q_z),
      n = tanh(p_n + r·q_n), and h = (1 − z)·n + z·h.
    - "RNN_TANH" and "RNN_RELU" have one gate. h = tanh(p + q) or relu(p + q).

    Args:
        x: The inputs, [steps, batch, features].
        state: The initial (h, c) for "LSTM", otherwise (h,); each [batch, hidden].
        weights: w_ih, [gates·hidden, features], and w_hh, [gates·hidden, hidden], optionally
            followed by b_ih and b_hh, [gates·hidden].
        lengths: The number of valid steps of each sample, [batch]. Later outputs are zero.
        mode: "LSTM", "GRU", "RNN_TANH" or "RNN_RELU".
        reverse: Process the steps from the last to the first.
        with_gates: Return the state and the activated gates of every step instead.

    Returns:
        The h of every step, [steps, batch, hidden], followed by the arrays of the final state.

    Example:
        >>> x, h = jnp.ones((3, 1, 1)), jnp.zeros((1, 1))
        >>> weights = (jnp.array([[1.0]]), jnp.array([[2.0]]))  # h = relu(x + 2·h)
        >>> outputs, h = F.recurrent(x, (h,), weights, mode="RNN_RELU")
        >>> outputs.ravel()
        Array([1., 3., 7.], dtype=float32)
    """
    validation.check_one_of(CELL_FUNCTIONS, mode=mode)
    validation.check_float_dtype(x=x)
    validation.check_rank(3, x=x)
    validation.check_concatenable([x, *state, *weights])
    (w_ih, w_hh, *biases), hidden_size = weights, weights[1].shape[1]
    validation.check_shape((GATE_COUNTS[mode] * hidden_size, x.shape[2]), weight_ih=w_ih)
    validation.check_shape((x.shape[1], hidden_size), **dict(zip("hc", state, strict=False)))
    inputs = dense(x, w_ih, biases[0] if biases else None)
    bias = biases[1] if biases else jnp.zeros(len(w_hh), x.dtype)
    is_active = None
    if lengths is not None:
        validation.check_integer_dtype(seq_length=lengths)
        validation.check_shape([x.shape[1]], seq_length=lengths)
        is_active = (jnp.arange(len(x), dtype=lengths.dtype)[:, None] < lengths)[..., None]
    final_state, (states, gates) = _scan_sequence(
        CELL_FUNCTIONS[mode], reverse, w_hh, bias, inputs, is_active, tuple(state)
    )
    if with_gates:
        return *states, *gates
    return states[0] if is_active is None else jnp.where(is_active, states[0], 0), *final_state
