"""Operators that write to a Parameter."""

from collections.abc import Sequence

from jaxms import functional as F
from jaxms.core.runtime import dtypes
from jaxms.core.tensor import Tensor
from jaxms.core.tensor.boundary import (
    apply_operation,
)
from jaxms.ops._primitive import Primitive
from jaxms.typing import PyTree, Scalar
from jaxms.validation import ArgumentValidator

__all__ = [
    "Adam", "AdamWeightDecay", "ApplyMomentum", "Assign", "AssignAdd", "AssignSub", "Depend",
    "FusedWeightScaleApplyMomentum", "assign",
    "assign_add", "assign_sub", "depend",
]  # fmt: skip


def assign(variable: Tensor, value: Tensor | Scalar) -> Tensor:
    """Write `value` to a Parameter of the same shape."""
    validator = ArgumentValidator("Assign")
    validator.check_type("variable", variable, Tensor, "a Parameter")
    value = Tensor(value, variable.dtype)
    if value.shape != variable.shape and not value.size == variable.size == 1:
        raise validator.make_error(ValueError, "value", f"of shape {variable.shape}", value.shape)
    variable._overwrite(value if value.shape == variable.shape else value.reshape(variable.shape))
    return Tensor(variable)


def assign_add(variable: Tensor, value: Tensor | Scalar) -> Tensor:
    """Add `value` to a Parameter in place."""
    return assign(variable, variable + value)


def assign_sub(variable: Tensor, value: Tensor | Scalar) -> Tensor:
    """Subtract `value` from a Parameter in place."""
    return assign(variable, variable - value)


def depend(value: PyTree, expr: object) -> PyTree:
    """Return `value`. In jaxms, side effects already execute in program order."""
    return value


class Assign(Primitive):
    """Writes `value` to a Parameter of the same shape."""

    def __call__(self, variable: Tensor, value: Tensor | Scalar) -> Tensor:
        return assign(variable, value)


class AssignAdd(Primitive):
    """Adds `value` to a Parameter in place."""

    def __call__(self, variable: Tensor, value: Tensor | Scalar) -> Tensor:
        return assign_add(variable, value)


class AssignSub(Primitive):
    """Subtracts `value` from a Parameter in place."""

    def __call__(self, variable: Tensor, value: Tensor | Scalar) -> Tensor:
        return assign_sub(variable, value)


class Depend(Primitive):
    """Returns `value`. In jaxms, side effects already execute in program order."""

    def __call__(self, value: PyTree, expr: object) -> PyTree:
        return value


class ApplyMomentum(Primitive):
    """One in-place step of SGD with momentum. `use_locking` is a hint: steps never overlap."""

    def __init__(
        self, use_nesterov: bool = False, use_locking: bool = False, gradient_scale: float = 1.0
    ) -> None:
        self.use_nesterov = self._validator.check_bool("use_nesterov", use_nesterov)
        self.use_locking = self._validator.check_bool("use_locking", use_locking)
        self.gradient_scale = self._validator.check_number(
            "gradient_scale", gradient_scale, "(0, inf)"
        )

    def __call__(
        self,
        variable: Tensor,
        accumulation: Tensor,
        learning_rate: Tensor | Scalar,
        gradient: Tensor,
        momentum: Tensor | Scalar,
    ) -> Tensor:
        self._validator.check_type("variable", variable, Tensor, "a Parameter")
        self._validator.check_type("accumulation", accumulation, Tensor, "a Parameter")
        new_variable, new_accumulation = apply_operation(
            F.apply_momentum,
            variable,
            accumulation,
            _to_scalar(learning_rate),
            gradient,
            _to_scalar(momentum),
            self.use_nesterov,
            self.gradient_scale,
        )
        accumulation._overwrite(new_accumulation)
        variable._overwrite(new_variable)
        return new_variable


def _to_scalar(value: Tensor | Scalar) -> Tensor | Scalar:
    return value.reshape(()) if hasattr(value, "reshape") else value


class FusedWeightScaleApplyMomentum(Primitive):
    """ApplyMomentum with the gradient (gradient + weight_decay·variable)·loss_scale."""

    def __call__(
        self,
        weight_decay: Tensor | Scalar,
        loss_scale: Tensor | Scalar,
        variable: Tensor,
        accumulation: Tensor,
        learning_rate: Tensor | Scalar,
        gradient: Tensor,
        momentum: Tensor | Scalar,
    ) -> Tensor:
        gradient = ((variable * weight_decay + gradient) * loss_scale).to(variable.dtype)
        return ApplyMomentum()(variable, accumulation, learning_rate, gradient, momentum)


class _InPlaceUpdate(Primitive):
    """`use_locking` is a hint: updates never overlap."""

    def __init__(self, use_locking: bool = False) -> None:
        self.use_locking = self._validator.check_bool("use_locking", use_locking)


def _apply_adam(
    variables: Sequence[Tensor],
    gradient: Tensor,
    hyperparameters: Sequence[Tensor | Scalar],
    *,
    bias_correction: bool,
    use_nesterov: bool = False,
) -> tuple[Tensor, ...]:
    """Update the variables (var, m, v) in place with `functional.apply_adam`."""
    scalars = [Tensor(value, dtypes.float32) for value in hyperparameters]
    new_values = apply_operation(
        F.apply_adam, *variables, gradient, scalars, bias_correction, use_nesterov
    )
    return tuple(map(assign, variables, new_values))


class Adam(_InPlaceUpdate):
    """One in-place Adam step. `beta1_power` and `beta2_power` are β₁ᵗ and β₂ᵗ of this step."""

    def __init__(self, use_locking: bool = False, use_nesterov: bool = False) -> None:
        self.use_locking = self._validator.check_bool("use_locking", use_locking)
        self.use_nesterov = self._validator.check_bool("use_nesterov", use_nesterov)

    def __call__(
        self,
        var: Tensor,
        m: Tensor,
        v: Tensor,
        beta1_power: Tensor | Scalar,
        beta2_power: Tensor | Scalar,
        lr: Tensor | Scalar,
        beta1: Tensor | Scalar,
        beta2: Tensor | Scalar,
        epsilon: Tensor | Scalar,
        gradient: Tensor,
    ) -> tuple[Tensor, ...]:
        hyperparameters = (lr, beta1, beta2, epsilon, beta1_power, beta2_power)
        return _apply_adam(
            (var, m, v),
            gradient,
            hyperparameters,
            bias_correction=True,
            use_nesterov=self.use_nesterov,
        )


class AdamWeightDecay(_InPlaceUpdate):
    """One in-place Adam step with decoupled weight decay and no bias correction."""

    def __call__(
        self,
        var: Tensor,
        m: Tensor,
        v: Tensor,
        lr: Tensor | Scalar,
        beta1: Tensor | Scalar,
        beta2: Tensor | Scalar,
        epsilon: Tensor | Scalar,
        decay: Tensor | Scalar,
        gradient: Tensor,
    ) -> tuple[Tensor, ...]:
        hyperparameters = (lr, beta1, beta2, epsilon, decay)
        return _apply_adam((var, m, v), gradient, hyperparameters, bias_correction=False)
