"""Linearizing one call, together with the state that it reads and writes."""

import contextlib
import dataclasses
import functools
import itertools
import weakref
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxms.core import state
from jaxms.core.compiler import deferral, guards
from jaxms.core.compiler.functionalize import functionalize
from jaxms.core.compiler.templates import split_arrays
from jaxms.core.state import Frame, Slot, overflow, trees
from jaxms.core.tape import get_tape, to_jax
from jaxms.core.tape.gradients import TapeGradient, broadcast_cotangent
from jaxms.core.tensor import Tensor, boundary, views, wrap_array
from jaxms.core.transforms import call_records, custom_bprop, grad_mode, gradient_hooks
from jaxms.core.transforms.replay import make_replay
from jaxms.core.variables.parameter import Parameter
from jaxms.core.variables.random_state import RandomStream
from jaxms.functional._fusion import fuse_operations
from jaxms.parallel import ranks
from jaxms.typing import PyTree

Arrays = list[jax.Array]
_UNKNOWN = object()


@dataclasses.dataclass
class DifferentiatedCall:
    """A differentiated call, recorded for an optimizer that needs more than its gradients."""

    function: Callable[..., Any]
    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    has_aux: bool

    def make_loss_function(
        self, weights: Sequence[Parameter]
    ) -> Callable[[Arrays, None], jax.Array]:
        """Return the sum of the outputs as a pure function of `weights`, discarding writes."""

        def sum_outputs() -> jax.Array:
            output = views.call_with_restricted_sharing(self.function, *self.args, **self.kwargs)
            output = _split_aux(output, self.has_aux)[0]
            leaves = filter(_is_float_array, trees.flatten(output)[0])
            total = sum(boundary.wrap_if_array(leaf).sum() for leaf in leaves)
            return boundary.unwrap_if_tensor(total)

        def compute_loss(weight_arrays: Arrays, batch: None) -> jax.Array:
            return functionalize(sum_outputs, weights, Frame(state.ALL_SLOTS))(weight_arrays)[0]

        return compute_loss


_is_inexact = functools.cache(lambda dtype: jnp.issubdtype(dtype, jnp.inexact))


def _is_float_array(leaf: Any) -> bool:
    value = leaf._read_untracked() if isinstance(leaf, Slot) else leaf
    return boundary.is_array(value) and _is_inexact(value.dtype)


def _is_integer_tensor(leaf: object) -> bool:
    return isinstance(leaf, Tensor) and leaf.dtype.dtype.kind in "iu"


def _widen_integers(leaf: Any) -> Any:
    return leaf.astype(np.float64) if _is_integer_tensor(leaf) else leaf


def cast_like(values: PyTree, originals: PyTree) -> PyTree:
    """Cast each leaf of `values` whose counterpart in `originals` is an integer Tensor."""
    leaves, structure = trees.flatten(values)
    pairs = zip(leaves, trees.flatten(originals)[0], strict=True)
    return trees.unflatten(
        structure, [y.astype(x.dtype) if _is_integer_tensor(x) else y for y, x in pairs]
    )


def _make_zero_gradient(leaf: Any) -> Any:
    """Return zeros like a Tensor or an array, and None for any other leaf."""
    if not boundary.is_array(leaf):
        return None
    with state.enable_x64():
        zeros = jnp.zeros(leaf.shape, leaf.dtype)
    return wrap_array(zeros) if isinstance(leaf, Slot) else zeros


def _split_aux(output: PyTree, has_aux: bool) -> tuple[PyTree, tuple[PyTree, ...]]:
    if not has_aux:
        return output, ()
    if not isinstance(output, tuple | list) or len(output) < 2:
        raise ValueError("With has_aux=True, the function must return at least two values.")
    return output[0], tuple(output[1:])


def _concretize_escaped_tensors(references: Iterable[weakref.ref[Slot]]) -> None:
    """Replace the tracers in Tensors that outlive an eager gradient, as in `self.last = x`."""
    for reference in references:
        tensor = reference()
        if tensor is not None and isinstance(tensor._value, jax.core.Tracer):
            concrete = tensor._value.to_concrete_value()
            tensor._value = tensor._value if concrete is None else concrete


class Linearization:
    """The forward pass of one call, and the map from cotangents of its output to gradients.

    Args:
        call: The call to run.
        positions: The indices of the positional arguments to differentiate.
        weights: The Parameters to differentiate.
        sens: The cotangent, if it is known already and `compute_gradients` will not be called.
        uses_tape: If False, JAX differentiates the call, so `compute_gradients` works under `vmap`.

    Attributes:
        gradients: The result of `compute_gradients(sens)`, if `sens` is given.
        output: The differentiated output.
        aux: The other outputs, if `call.has_aux`.
        float_version: For a function of integers, the same call on floats, which gives gradients.
    """

    float_version: "Linearization | None" = None

    def __init__(
        self,
        call: DifferentiatedCall,
        positions: Sequence[int],
        weights: Sequence[Parameter],
        sens: PyTree = _UNKNOWN,
        uses_tape: bool = True,
    ) -> None:
        ranks.require_global_program("A gradient is taken")
        deferral.mark_batch((call.args, call.kwargs))
        self._call, self._positions, self._weights = call, positions, weights
        inputs, self._input_template = split_arrays(
            [call.args[position] for position in positions], _is_float_array, boundary.to_value
        )
        self._trainable_weights = list(
            dict.fromkeys(w for w in weights if _is_float_array(w) and w.requires_grad)
        )
        # The state before a forward pass that this one repeats, whose writes are committed.
        self._saved_state = saved_state = call_records.pop_forward_state(call.function, call.args)
        self._frame = frame = Frame(discarded_slots=saved_state)
        frame.returns_new_slots = True
        pure_function = functionalize(
            self._run_call, [*saved_state, *self._trainable_weights], frame
        )
        primals = [*inputs, *[weight._read() for weight in self._trainable_weights]]

        def run_forward(primals: Arrays) -> tuple[Arrays, PyTree]:
            slot_values = [*saved_state.values(), *primals[len(inputs) :]]
            (outputs, other_arrays), written = pure_function(slot_values, primals[: len(inputs)])
            return outputs, (other_arrays, written)

        on_tape = uses_tape and frame.is_eager and deferral.can_defer()
        with get_tape().keep_history() if on_tape else contextlib.nullcontext():
            if on_tape:
                outputs, (other_arrays, written_values) = self._record(run_forward, primals, sens)
            else:
                outputs, (other_arrays, written_values) = self._linearize(run_forward, primals)
                call_records.record_call(weights, call)
            self._output_types = list(map(jax.typeof, outputs))
            if sens is not _UNKNOWN:
                self.gradients = self.compute_gradients(sens)
        if not (primals and outputs):
            self._linearize_integers(sens, uses_tape)
        pure_function.commit_writes(written_values)
        arrays = other_arrays | dict(zip(self._primal_indices, outputs, strict=True))
        self.output, self.aux = self._output_template.merge_arrays(map(arrays.get, sorted(arrays)))

    def _linearize_integers(self, sens: PyTree, uses_tape: bool) -> None:
        """Differentiate integers as MindSpore does, by a second call in which they are floats.

        This is done only if all gradients would otherwise be zeros. They stay zeros if the function
        needs integers, as indices for example.
        """
        args = list(self._call.args)
        inputs = [args[position] for position in self._positions]
        weights = [w for w in self._weights if _is_integer_tensor(w) and w.requires_grad]
        if not (weights or any(map(_is_integer_tensor, trees.flatten(inputs)[0]))):
            return
        with Frame(state.ALL_SLOTS) as frame, contextlib.suppress(TypeError, IndexError):
            frame.override(self._saved_state)
            frame.override({weight: boundary.to_value(weight, np.float64) for weight in weights})
            for position in self._positions:
                args[position] = trees.map_leaves(_widen_integers, args[position])
            call = dataclasses.replace(self._call, args=tuple(args))
            self.float_version = Linearization(
                call, self._positions, self._weights, sens, uses_tape
            )
        if self.float_version and sens is not _UNKNOWN:
            self.gradients = self._restore_dtypes(self.float_version.gradients)

    def _restore_dtypes(self, gradients: PyTree) -> PyTree:
        inputs = [self._call.args[position] for position in self._positions]
        return cast_like(gradients, (inputs, list(self._weights)))

    def _linearize(self, run_forward: Callable[[Arrays], PyTree], primals: Arrays) -> PyTree:
        """Differentiate with JAX, under a compiler or operation by operation."""
        frame = self._frame
        is_outermost_eager = frame.is_eager and frame.created_tensors is None
        if is_outermost_eager:
            frame.created_tensors = []
        function = run_forward if frame.is_eager else fuse_operations(run_forward)
        outputs, pullback, aux = jax.vjp(function, list(map(to_jax, primals)), has_aux=True)
        if is_outermost_eager:
            _concretize_escaped_tensors(frame.created_tensors or ())

        def pull_back(cotangents: Sequence[Any]) -> Arrays:
            with state.enable_x64(frame.needs_x64):
                arrays = map(to_jax, cotangents)
                return pullback(list(map(broadcast_cotangent, map(jax.typeof, outputs), arrays)))[0]

        self._pullback: Callable[[Sequence[Any]], Arrays] = pull_back
        return outputs, aux

    def _record(
        self, run_forward: Callable[[Arrays], PyTree], primals: Arrays, sens: PyTree
    ) -> PyTree:
        """Run the function on the tape, and differentiate its entries."""
        tape = get_tape()
        start = len(tape.entries)
        aliases: list[Any] = list(map(tape.make_alias, primals))
        with tape.record_jax_calls():
            outputs, aux = run_forward(aliases)
        with tape.lock:
            gradient = TapeGradient(tape, start, aliases, outputs)
            if sens is _UNKNOWN:
                gradient.retain_inputs()
            if call_records.is_recording_calls(self._weights):
                weights = self._trainable_weights
                weight_aliases = aliases[len(aliases) - len(weights) :]
                streams = self._get_stream_values()
                replay = make_replay(tape, start, weights, weight_aliases, outputs, streams)
                call = DifferentiatedCall(*replay, {}, False) if replay else self._call
                call_records.record_call(self._weights, call)
        self._pullback = gradient.compute_gradients
        return outputs, aux

    def _get_stream_values(self) -> list[tuple[Any, Any]]:
        """Return the value of each random stream that the function used, before and after it."""
        written, saved = self._frame.writes, self._saved_state
        return [
            (saved.get(slot, slot._read()), written.get(slot, slot._read()))
            for slot in (*written, *saved)
            if isinstance(slot, RandomStream)
        ]

    def _run_call(self, input_arrays: Arrays) -> tuple[Arrays, dict[int, jax.Array]]:
        """Return the differentiable output arrays, and the others by their index among all."""
        args = list(self._call.args)
        inputs = self._input_template.merge_arrays(input_arrays)
        for position, value in zip(self._positions, inputs, strict=True):
            args[position] = value
        for value in (self._call.function, *args):
            guards.record_read(self._frame, value, None)
        output = grad_mode.call_with_grad_enabled(
            views.call_with_restricted_sharing, self._call.function, *args, **self._call.kwargs
        )
        output, aux = _split_aux(output, self._call.has_aux)
        leaves = trees.flatten(output)[0]
        self._is_differentiable = list(map(_is_float_array, leaves))
        self._primal_indices = [
            index
            for index, leaf in enumerate(filter(boundary.is_array, leaves))
            if _is_float_array(leaf)
        ]
        arrays, self._output_template = split_arrays((output, aux))
        arrays_by_index = dict(enumerate(map(boundary.to_array, arrays)))
        return [arrays_by_index.pop(index) for index in self._primal_indices], arrays_by_index

    def _get_cotangents(self, sens: PyTree) -> list[Any]:
        """Return a number or an array for each differentiable output."""
        output_count = len(self._is_differentiable)
        values = trees.flatten(1 if sens is None else sens)[0]
        values = values * output_count if len(values) == 1 else values
        if len(values) != output_count:
            raise ValueError(f"There are {output_count} outputs, but {len(values)} sens values.")
        values = list(itertools.compress(values, self._is_differentiable))
        cotangents = [x if type(x) in (int, float) else boundary.to_value(x) for x in values]
        for cotangent, output in zip(cotangents, self._output_types, strict=True):
            if getattr(cotangent, "size", 1) != 1 and cotangent.shape != output.shape:
                raise ValueError(f"sens must have shape {output.shape}, but got {cotangent.shape}.")
        return cotangents

    def compute_gradients(self, sens: PyTree = None) -> tuple[list[PyTree], tuple[Tensor, ...]]:
        """Return the gradients for the positions, and those for the weights."""
        if self.float_version:
            return self._restore_dtypes(self.float_version.compute_gradients(sens))
        cotangents = list(map(custom_bprop.conjugate, self._get_cotangents(sens)))
        arrays = list(map(custom_bprop.conjugate, self._pullback(cotangents)))
        input_count = len(arrays) - len(self._trainable_weights)
        input_arrays, weight_arrays = arrays[:input_count], arrays[input_count:]
        if overflow.status_tensors:
            overflow.record_overflow("a gradient", (input_arrays, weight_arrays))
        zeros = list(map(_make_zero_gradient, self._input_template.static_leaves))
        gradient_template = dataclasses.replace(self._input_template, static_leaves=zeros)
        by_weight = {
            weight: gradient_hooks.run_leaf_hooks(weight, wrap_array(array))
            for weight, array in zip(self._trainable_weights, weight_arrays, strict=True)
        }
        weight_gradients = tuple(
            by_weight[weight] if weight in by_weight else _make_zero_gradient(weight)
            for weight in self._weights
        )
        inputs = [self._call.args[position] for position in self._positions]
        input_gradients = gradient_template.merge_arrays(input_arrays)
        return list(map(gradient_hooks.run_leaf_hooks, inputs, input_gradients)), weight_gradients
