"""Training with a loss scale."""

from jaxms import ops
from jaxms.core import state
from jaxms.core.cell import Cell
from jaxms.core.runtime import dtypes
from jaxms.core.state import overflow
from jaxms.core.tensor import Tensor, boundary
from jaxms.core.variables.parameter import Parameter
from jaxms.nn._optimizers.base import Optimizer
from jaxms.nn._training.wrappers import TrainOneStepCell
from jaxms.nn._typing import (
    Network,
)
from jaxms.ops._float_status import all_finite
from jaxms.typing import PyTree
from jaxms.validation import ArgumentValidator


class FixedLossScaleUpdateCell(Cell):
    """Returns `overflow`, and leaves the loss scale unchanged."""

    def __init__(self, loss_scale_value: float) -> None:
        super().__init__()
        self.loss_scale_value = loss_scale_value

    def get_loss_scale(self) -> float:
        return self.loss_scale_value

    def construct(self, _: Parameter, overflow: Tensor) -> Tensor:
        return overflow


def compute_next_scale(
    scale: Tensor, overflowed: Tensor, is_window_complete: Tensor, factor: float
) -> Tensor:
    """Return max(scale/factor, 1) on overflow, scale·factor after a full window, or scale."""
    increased_scale = scale * factor
    scale_without_overflow = ops.select(
        is_window_complete & increased_scale.isfinite(), increased_scale, scale
    )
    return ops.select(overflowed, (scale / factor).maximum(1), scale_without_overflow)


def unscale_gradient(gradient: Tensor, scale: Tensor) -> Tensor:
    """Divide by the scale in at least float32, because the scale may overflow float16."""
    upcast = gradient.float() if gradient.itemsize < 4 else gradient
    return (upcast / scale.reshape(())).to(gradient.dtype)


class DynamicLossScaleUpdateCell(FixedLossScaleUpdateCell):
    """Divides the scale on overflow, and multiplies it after `scale_window` steps without one."""

    def __init__(self, loss_scale_value: float, scale_factor: float, scale_window: int) -> None:
        super().__init__(loss_scale_value)
        self.scale_factor = ArgumentValidator(self).check_number(
            "scale_factor", scale_factor, "(0, inf)"
        )
        self.scale_window = ArgumentValidator(self).check_int("scale_window", scale_window, 1)
        self.cur_iter = Parameter(1, "current_iterator_step")
        self.last_overflow_iter = Parameter(0, "last_overflow_iterator_step")

    def construct(self, loss_scale: Parameter, overflow: Tensor) -> Tensor:
        overflowed = Tensor(overflow, dtypes.bool_).reshape(())
        is_window_complete = self.cur_iter - self.last_overflow_iter >= self.scale_window
        ops.assign(
            loss_scale,
            compute_next_scale(loss_scale, overflowed, is_window_complete, self.scale_factor),
        )
        self.last_overflow_iter.assign_value(
            ops.select(overflowed | is_window_complete, self.cur_iter, self.last_overflow_iter)
        )
        self.cur_iter.assign_value(self.cur_iter + 1)
        return overflow


class TrainOneStepWithLossScaleCell(TrainOneStepCell):
    """A step with a loss scale, skipped on overflow. Returns (loss, overflow, scale).

    Args:
        scale_sense: A Cell that updates the scale, or a Tensor of one element.
    """

    def __init__(self, network: Network, optimizer: Optimizer, scale_sense: Cell | Tensor) -> None:
        super().__init__(network, optimizer)
        validator = ArgumentValidator(self)
        validator.check_type("scale_sense", scale_sense, Cell | Tensor, "a Cell or a Tensor")
        self.loss_scaling_manager = scale_sense if isinstance(scale_sense, Cell) else None
        if isinstance(scale_sense, Cell):
            scale_sense = Tensor(scale_sense.get_loss_scale(), dtypes.float32)
        if scale_sense.size != 1:
            expected = "a Tensor of one element"
            raise validator.make_error(ValueError, "scale_sense", expected, scale_sense.shape)
        self.scale_sense = Parameter(scale_sense, "scale_sense")
        # Subclasses that override `construct` use these.
        self.hyper_map, self.base = ops.HyperMap(), Tensor(1.0)
        self.reduce_sum, self.less_equal = ops.ReduceSum(), ops.LessEqual()
        self.allreduce, self.is_distributed = ops.AllReduce(), self.reducer_flag

    def set_sense_scale(self, sens: Tensor | float) -> None:
        self.scale_sense.set_data(sens)

    def start_overflow_check(
        self, pre_cond: PyTree, compute_input: PyTree
    ) -> tuple[Tensor, PyTree]:
        """Return an unused status and `compute_input`. Overflow is detected in the gradients."""
        return ops.zeros(8, dtypes.int32), compute_input

    def get_overflow_status(self, status: Tensor | None, compute_output: PyTree) -> Tensor:
        """Return whether any of the Tensors, on any rank, has an infinity or NaN."""
        overflowed = ~all_finite(compute_output)
        return self.allreduce(overflowed.float()) > 0 if self.is_distributed else overflowed

    def process_loss_scale(self, overflow: Tensor) -> Tensor:
        """Update the scale, and return whether to skip the step."""
        manager = self.loss_scaling_manager
        return overflow if manager is None else manager(self.scale_sense, overflow)

    def construct(self, *inputs: PyTree) -> tuple[PyTree, Tensor, Tensor]:
        scale = self.scale_sense.value()
        # An overflow in the forward pass must not be written to BatchNorm's statistics.
        with state.commit_writes_if(overflow.are_all_finite):
            loss, gradients = self._compute_loss_and_gradients(inputs, scale)
        gradients = self._reduce_gradients(
            tuple(unscale_gradient(g, scale) for g in gradients), inputs
        )
        overflowed = self.get_overflow_status(None, (loss, gradients))
        should_update = boundary.to_value(~Tensor(self.process_loss_scale(overflowed)).reshape(()))
        with state.commit_writes_if(lambda _: should_update):
            self.optimizer(gradients)
        return loss, overflowed, self.scale_sense.value()
