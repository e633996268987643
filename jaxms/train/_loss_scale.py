"""Loss-scale managers for `Model`, and loss scalers for custom training steps."""

import abc

from jaxms import nn, ops
from jaxms.core.state import trees
from jaxms.core.tensor import Tensor
from jaxms.core.variables.parameter import Parameter
from jaxms.nn._training.loss_scale import compute_next_scale, unscale_gradient
from jaxms.typing import PyTree
from jaxms.validation import ArgumentValidator


class LossScaleManager:
    """The base class: it provides the initial scale, and the Cell that updates it."""

    def get_loss_scale(self) -> float:
        raise NotImplementedError

    def get_update_cell(self) -> nn.Cell | None:
        raise NotImplementedError

    def update_loss_scale(self, overflow: bool) -> None:
        """Mirror on the host the update that the Cell makes inside the compiled step."""


class FixedLossScaleManager(LossScaleManager):
    """A fixed scale. Without `drop_overflow_update`, give the optimizer the same `loss_scale`."""

    def __init__(self, loss_scale: float = 128.0, drop_overflow_update: bool = True) -> None:
        self._loss_scale = ArgumentValidator(self).check_number(
            "loss_scale", loss_scale, "[1, inf)"
        )
        self._drop_overflow_update = drop_overflow_update

    def get_loss_scale(self) -> float:
        return self._loss_scale

    def get_drop_overflow_update(self) -> bool:
        return self._drop_overflow_update

    def get_update_cell(self) -> nn.Cell | None:
        return nn.FixedLossScaleUpdateCell(self._loss_scale) if self._drop_overflow_update else None


class DynamicLossScaleManager(LossScaleManager):
    """A scale that decreases on overflow, and increases after `scale_window` steps without one."""

    def __init__(
        self, init_loss_scale: float = 2**24, scale_factor: float = 2, scale_window: int = 2000
    ) -> None:
        validator = ArgumentValidator(self)
        self.loss_scale = validator.check_number("init_loss_scale", init_loss_scale, "[1, inf)")
        self.scale_factor = validator.check_number("scale_factor", scale_factor, "(0, inf)")
        self.scale_window = validator.check_int("scale_window", scale_window, 1)
        self._steps_since_overflow = 0

    def get_loss_scale(self) -> float:
        return self.loss_scale

    def get_drop_overflow_update(self) -> bool:
        return True

    def get_update_cell(self) -> nn.Cell:
        return nn.DynamicLossScaleUpdateCell(self.loss_scale, self.scale_factor, self.scale_window)

    def update_loss_scale(self, overflow: bool) -> None:
        self._steps_since_overflow = 0 if overflow else self._steps_since_overflow + 1
        if overflow:
            self.loss_scale = max(self.loss_scale / self.scale_factor, 1)
        elif self._steps_since_overflow % self.scale_window == 0:
            self.loss_scale *= self.scale_factor


class LossScaler(abc.ABC):
    """The base of the loss scalers for a custom training step."""

    @abc.abstractmethod
    def scale(self, inputs: PyTree) -> PyTree:
        """Multiply a loss by the scale."""

    @abc.abstractmethod
    def unscale(self, inputs: PyTree) -> PyTree:
        """Divide a loss or gradients by the scale."""

    @abc.abstractmethod
    def adjust(self, grads_finite: Tensor | bool) -> bool:
        """Update the scale after a step."""


class StaticLossScaler(LossScaler):
    """Scales a loss and unscales its gradients by a fixed value."""

    def __init__(self, scale_value: float) -> None:
        value = ArgumentValidator(self).check_number("scale_value", scale_value, "[1, inf)")
        self.scale_value = Parameter(value, "scale_value")

    def scale(self, inputs: PyTree) -> PyTree:
        return trees.map_leaves(lambda x: x * self.scale_value.to(x.dtype), inputs)

    def unscale(self, inputs: PyTree) -> PyTree:
        return trees.map_leaves(lambda x: unscale_gradient(x, self.scale_value), inputs)

    def adjust(self, grads_finite: Tensor | bool) -> bool:
        return False


class DynamicLossScaler(StaticLossScaler):
    """`adjust` decreases the scale on overflow, and increases it after `scale_window` steps."""

    def __init__(self, scale_value: float, scale_factor: float, scale_window: int) -> None:
        super().__init__(scale_value)
        self.scale_factor = ArgumentValidator(self).check_number(
            "scale_factor", scale_factor, "(0, inf)"
        )
        self.scale_window = ArgumentValidator(self).check_int("scale_window", scale_window, 1)
        self.counter = Parameter(0, "counter")

    def adjust(self, grads_finite: Tensor | bool) -> bool:
        is_finite = ops.cast(grads_finite, bool)
        is_window_complete = self.counter == self.scale_window - 1
        self.scale_value.assign_value(
            compute_next_scale(self.scale_value, ~is_finite, is_window_complete, self.scale_factor)
        )
        self.counter.assign_value((self.counter + 1) % self.scale_window * is_finite)
        return True
