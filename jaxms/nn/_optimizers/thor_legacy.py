"""MindSpore's older THOR optimizer, whose inverse factors the network computes."""

from collections.abc import Callable, Iterable, Sequence

from jaxms import functional as F
from jaxms.core.tensor.boundary import apply_operation
from jaxms.core.transforms import call_records
from jaxms.core.variables.parameter import Parameter, ParameterTuple
from jaxms.nn._optimizers.momentum import Momentum
from jaxms.nn._typing import (
    Gradients,
    LearningRate,
)
from jaxms.validation import ArgumentValidator
from jaxms_optim.mindspore_scaling import count_positions_by_weight


class THOR_GPU(Momentum):
    """Momentum on G⁻¹·∇·A⁻¹/M, where the network stores the inverses in its own Parameters.

    The i-th inverses belong to the i-th parameter of two or more dimensions. Each is a full
    matrix, or diagonal blocks as UpdateThorGradient takes them. `A_inv_max` and `G_inv_max` are
    hints, unused as in MindSpore. See `thor` for the other arguments.

    Args:
        positions: M for each of those weights: the pixel count of a convolution's output, or 1.
            By default it is inferred from the function that was last differentiated.
    """

    def __init__(
        self,
        params: Iterable[Parameter],
        learning_rate: LearningRate,
        momentum: float,
        matrix_A: Iterable[Parameter],
        matrix_G: Iterable[Parameter],
        A_inv_max: Iterable[Parameter] = (),
        G_inv_max: Iterable[Parameter] = (),
        weight_decay: float = 0.0,
        loss_scale: float = 1.0,
        use_nesterov: bool = False,
        decay_filter: Callable[[Parameter], bool] = lambda parameter: True,
        *,
        positions: Sequence[int] | None = None,
    ) -> None:
        super().__init__(params, learning_rate, momentum, 0.0, loss_scale, use_nesterov)
        validator = ArgumentValidator(self)
        self.weight_decay: float = validator.check_number("weight_decay", weight_decay, "[0, inf)")
        self.decay_flags = tuple(bool(decay_filter(weight)) for weight in self.parameters)
        self.matrix_A, self.matrix_G = ParameterTuple(matrix_A), ParameterTuple(matrix_G)
        inverses = {*self.matrix_A, *self.matrix_G}
        self._weight_indices = tuple(
            i
            for i, weight in enumerate(self.parameters)
            if weight.ndim > 1 and weight not in inverses
        )
        self.positions = None if positions is None else tuple(positions)
        for name, items in (
            ("matrix_A", self.matrix_A),
            ("matrix_G", self.matrix_G),
            ("positions", self.positions),
        ):
            if items is not None and len(items) != len(self._weight_indices):
                expected = f"of length {len(self._weight_indices)}, one item for each weight"
                raise validator.make_error(ValueError, name, expected, len(items))
        if positions is None and any(self.parameters[i].ndim > 2 for i in self._weight_indices):
            call_records.enable_call_recording(self.parameters[0])
        elif positions is None:
            self.positions = (1,) * len(self._weight_indices)

    def __call__(self, gradients: Gradients) -> tuple[bool, ...]:
        if self.positions is not None:
            return super().__call__(gradients, self.positions)
        call = call_records.pop_recorded_call(self.parameters[0], self.cls_name)
        counts_by_index = count_positions_by_weight(
            call.make_loss_function(self.parameters), [w.array for w in self.parameters]
        )
        return super().__call__(
            gradients, tuple(counts_by_index.get(i, 1) for i in self._weight_indices)
        )

    def construct(self, gradients: Gradients, positions: Sequence[int] = ()) -> tuple[bool, ...]:
        """`__call__` supplies `positions`."""
        updates = list(self.scale_grad(self.flatten_gradients(gradients)))
        for i, a_inverse, g_inverse, position_count in zip(
            self._weight_indices, self.matrix_A, self.matrix_G, positions, strict=True
        ):
            preconditioned = apply_operation(
                F.update_thor_gradient, g_inverse, updates[i].flatten(start_dim=1), a_inverse
            )
            updates[i] = preconditioned.reshape(updates[i].shape) / position_count
        for i, weight in enumerate(self.parameters):
            if self.weight_decay and self.decay_flags[i]:
                updates[i] += self.weight_decay * weight
        return self._apply_gradients(updates)
