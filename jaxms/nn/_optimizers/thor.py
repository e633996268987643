"""THOR with MindSpore's interface and MindSpore's scaling."""

import functools
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from jaxms.core import state
from jaxms.core.cell import Cell
from jaxms.core.compiler import guards
from jaxms.core.tensor import boundary
from jaxms.core.transforms import call_records, linearization
from jaxms.core.variables.parameter import Parameter, ParameterTuple
from jaxms.nn._layers.basic import Dense
from jaxms.nn._layers.convolution import Conv2d
from jaxms.nn._layers.embedding import Embedding
from jaxms.nn._layers.normalization import LayerNorm
from jaxms.nn._optimizers.momentum import Momentum
from jaxms.nn._typing import (
    Gradients,
    LearningRate,
)
from jaxms.parallel import config, ranks
from jaxms.typing import ArrayLike
from jaxms.validation import ArgumentValidator
from jaxms_optim import Refresh
from jaxms_optim._curvature import Curvature
from jaxms_optim.mindspore_scaling import MindSporePreconditioner

_CURVATURE_PREFIX = "curvature."


def _flag_parameters(
    net: Cell, parameters: Iterable[Parameter], cell_types: tuple[type[Cell], ...]
) -> tuple[bool, ...]:
    """Return whether each of `parameters` belongs to a Cell in `net` of one of `cell_types`."""
    cells = (cell for _, cell in net.cells_and_names() if isinstance(cell, cell_types))
    members = {weight for cell in cells for weight in cell.get_parameters()}
    return tuple(weight in members for weight in parameters)


class thor(Momentum):
    """Momentum on gradients that are preconditioned by each layer's Kronecker factors.

    It supports the ordinary layers of `net`, and does not modify them. Call it directly after
    computing the gradients: it estimates curvature from the function and inputs of that call.

    Args:
        net: The network, whose trainable parameters are optimized.
        learning_rate: One value for each step, a number or a schedule.
        damping: λ, given like `learning_rate`. √λ is added to the diagonal of each factor.
        momentum: As in `Momentum`.
        weight_decay: The coefficient of the weight, which is added to the preconditioned gradient.
        loss_scale: The divisor of the gradients.
        batch_size: The number of samples over which the loss is a mean.
        use_nesterov: As in `Momentum`.
        decay_filter: Returns whether a Parameter has weight decay. By default all do.
        split_indices: A hint for grouping communication.
        enable_clip_grad: Clip each preconditioned gradient to an L2 norm of 1.
        frequency: The number of steps between refreshes of the inverses.
    """

    def __init__(
        self,
        net: Cell,
        learning_rate: LearningRate,
        damping: LearningRate,
        momentum: float,
        weight_decay: float = 0.0,
        loss_scale: float = 1.0,
        batch_size: int = 32,
        use_nesterov: bool = False,
        decay_filter: Callable[[Parameter], bool] = lambda parameter: True,
        split_indices: Sequence[int] | None = None,
        enable_clip_grad: bool = False,
        frequency: int = 100,
    ) -> None:
        validator = ArgumentValidator(self)
        validator.check_type("net", net, Cell, "a Cell")
        super().__init__(
            net.trainable_params(), learning_rate, momentum, 0.0, loss_scale, use_nesterov
        )
        self.damping = self._make_schedule("damping", damping)
        self.weight_decay: float = validator.check_number("weight_decay", weight_decay, "[0, inf)")
        self.batch_size = validator.check_int("batch_size", batch_size, 1)
        self.enable_clip_grad = validator.check_bool("enable_clip_grad", enable_clip_grad)
        self.frequency = validator.check_int("frequency", frequency, 1)
        self.decay_flags = tuple(bool(decay_filter(weight)) for weight in self.parameters)
        self._layer_norm_flags = _flag_parameters(net, self.parameters, (LayerNorm,))
        # MindSpore preconditions these layers wherever they run, and no recurrent weight.
        self._layer_weight_flags = _flag_parameters(
            net, self.parameters, (Dense, Conv2d, Embedding)
        )
        call_records.enable_call_recording(self.parameters[0])

    def __call__(self, gradients: Gradients) -> tuple[bool, ...]:
        call = call_records.pop_recorded_call(self.parameters[0], self.cls_name)
        return super().__call__(gradients, call.function, call.args, call.kwargs, call.has_aux)

    def _has_user_code(self) -> bool:
        """The curvature's program is too large to identify on every step, so it is traced once."""
        return False

    def construct(self, gradients: Gradients, *call: Any) -> tuple[bool, ...]:
        """`call` has the fields of the DifferentiatedCall, which `__call__` supplies."""
        gradients = self.scale_grad(self.flatten_gradients(gradients))
        arrays = [boundary.to_array(gradient) for gradient in gradients]
        damping = self._evaluate_schedule(self.damping).array
        needs_x64 = any(array.dtype.itemsize == 8 for array in arrays)
        with state.enable_x64(needs_x64):
            preconditioned = self._precondition_gradients(
                arrays, damping, linearization.DifferentiatedCall(*call)
            )
            for i, weight in enumerate(self.parameters):
                gradient = preconditioned.get(i, arrays[i])
                if self._layer_norm_flags[i]:
                    gradient /= jnp.square(gradient) / self.batch_size + jnp.sqrt(damping)
                if self.weight_decay and self.decay_flags[i]:
                    gradient += self.weight_decay * weight.array
                if self.enable_clip_grad:
                    gradient /= jnp.maximum(jnp.linalg.norm(gradient.ravel()), 1)
                arrays[i] = gradient.astype(weight.dtype)
        return self._apply_gradients([boundary.wrap_if_array(array) for array in arrays])

    def _precondition_gradients(
        self, gradients: list[Array], damping: Array, call: linearization.DifferentiatedCall
    ) -> Mapping[int, Array]:
        """Update the curvature state, and return the preconditioned gradients by index."""
        is_averaged_over_ranks = (
            config.active_config.reduces_gradients or ranks.get_bound_axis_size()
        )
        axis_name = ranks.get_rank_axis_name() if is_averaged_over_ranks else ()
        curvature = Curvature(
            call.make_loss_function(self.parameters),
            [weight.array for weight in self.parameters],
            None,
            functools.partial(
                MindSporePreconditioner, batch_size=self.batch_size, axis_name=axis_name
            ),
            axis_name or (),
            lambda use: use.is_direct or self._layer_weight_flags[use.matrix.leaf_index],
        )
        leaves, treedef = jax.tree.flatten_with_path(jax.eval_shape(curvature.make_initial_state))
        keys = [jax.tree_util.keystr(path, simple=True, separator=".") for path, _ in leaves]
        if not self._has_curvature_parameters():
            # The shapes of the factors are known only after the loss has been traced.
            with state.exit_trace():
                initial_values = jax.tree.leaves(jax.jit(curvature.make_initial_state)())
                names = (_CURVATURE_PREFIX + key for key in keys)
                self._create_curvature_parameters(zip(names, initial_values, strict=True))
        parameters = self._get_curvature_parameters(keys)
        old_state = jax.tree.unflatten(treedef, [parameter.array for parameter in parameters])
        new_state = curvature.update_state(
            old_state, Refresh(period=self.frequency, decay=0.0), damping
        )
        state.commit_writes(parameters, jax.tree.leaves(new_state))
        return curvature.precondition_gradients(new_state, gradients)

    def _has_curvature_parameters(self) -> bool:
        return "curvature" in guards.get_instance_dict(self)

    def _create_curvature_parameters(self, named_values: Iterable[tuple[str, ArrayLike]]) -> None:
        self.curvature = ParameterTuple(
            Parameter(value, name, False) for name, value in named_values
        )
        for parameter in self.curvature:
            state.make_permanent(parameter)

    def _get_curvature_parameters(self, keys: Sequence[str]) -> list[Parameter]:
        """Return the Parameter for each key, which is the path of a leaf of the curvature state."""
        parameter_by_key = {p.name.rpartition(_CURVATURE_PREFIX)[2]: p for p in self.curvature}
        if mismatched_keys := parameter_by_key.keys() ^ set(keys):
            raise ValueError(
                "For 'thor', the curvature state does not match the layers of the network. These "
                f"keys are missing or unexpected: {sorted(mismatched_keys)}."
            )
        return [parameter_by_key[key] for key in keys]

    def adopt_curvature(self, stored: Mapping[str, Any]) -> set[str]:
        """Return a checkpoint's curvature keys. Before the first step, create their Parameters."""
        values = {
            name: value for name, value in stored.items() if name.startswith(_CURVATURE_PREFIX)
        }
        if values and not self._has_curvature_parameters():
            self._create_curvature_parameters(values.items())
        return set(values)
