"""Gradient accumulation."""

from collections.abc import Sequence

from jaxms import nn, ops
from jaxms.core import state
from jaxms.core.tensor import Tensor
from jaxms.core.variables.parameter import Parameter


def gradient_accumulation_op(steps: int, total: Parameter, gradient: Tensor) -> Parameter:
    """Add `gradient / steps` to `total`."""
    ops.assign_add(total, gradient / steps)
    return total


def gradient_clear_op(total: Parameter) -> Parameter:
    """Set `total` to zero."""
    return total.zero_()


class GradientAccumulation(nn.Cell):
    """Applies the mean of the gradients every `max_accumulation_step` calls; returns the loss."""

    def __init__(self, max_accumulation_step: int, optimizer: nn.Optimizer) -> None:
        super().__init__()
        self._max_accumulation_step, self.optimizer = max_accumulation_step, optimizer
        self.weights, self.hyper_map = optimizer.parameters, ops.HyperMap()
        self._grad_accumulation = self.weights.clone("grad_accumulation", "zeros")
        self._accumulation_step = Parameter(0, "accumulation_step")

    def construct(self, loss: Tensor, grads: Sequence[Tensor]) -> Tensor:
        accumulate = ops.partial(gradient_accumulation_op, self._max_accumulation_step)
        self.hyper_map(accumulate, self._grad_accumulation, grads)
        self._accumulation_step.assign_value(
            (self._accumulation_step + 1) % self._max_accumulation_step
        )
        is_update_step = (self._accumulation_step == 0)._read()
        with state.commit_writes_if(lambda _: is_update_step):
            self.optimizer(self._grad_accumulation)
            self.hyper_map(gradient_clear_op, self._grad_accumulation)
        return loss
