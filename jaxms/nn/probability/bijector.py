"""Invertible elementwise functions, with the logarithms of their derivatives."""

from jaxms import ops
from jaxms.core.tensor import Tensor
from jaxms.nn.probability._base import Bijector
from jaxms.typing import TensorData
from jaxms.validation import ArgumentValidator

__all__ = ["Bijector", "Exp", "GumbelCDF", "Invert", "PowerTransform", "ScalarAffine", "Softplus"]


class _StandardBijector(Bijector):
    def __init__(self, name: str, is_linear: bool = False, **parameters: TensorData) -> None:
        super().__init__(is_linear, name=name, param={"param_dict": parameters})
        for key, value in parameters.items():
            setattr(self, key, self._add_parameter(value, key))

    def _cast_parameters(self, value: Tensor) -> list[Tensor]:
        return [getattr(self, name).to(value.dtype) for name in self.parameter_names]

    def _inverse_log_jacobian(self, y: Tensor) -> Tensor:
        return -self._forward_log_jacobian(self._inverse(y))


class PowerTransform(_StandardBijector):
    """(1 + x·power)^(1/power), which is exp(x) if `power` is 0."""

    def __init__(self, power: TensorData = 0.0, name: str = "PowerTransform") -> None:
        super().__init__(name, power=power)
        self._check_constraint("power", "non-negative", lambda x: x >= 0)

    def _compute_log_output(self, x: Tensor) -> Tensor:
        (power,) = self._cast_parameters(x)
        return ops.where(power == 0, x, ops.log1p(x * power) / power.masked_fill(power == 0, 1.0))

    def _forward(self, x: Tensor) -> Tensor:
        return self._compute_log_output(x).exp()

    def _inverse(self, y: Tensor) -> Tensor:
        (power,), log_y = self._cast_parameters(y), y.log()
        divisor = power.masked_fill(power == 0, 1.0)
        return ops.where(power == 0, log_y, ops.expm1(log_y * power) / divisor)

    def _forward_log_jacobian(self, x: Tensor) -> Tensor:
        return (1 - self._cast_parameters(x)[0]) * self._compute_log_output(x)

    def _inverse_log_jacobian(self, y: Tensor) -> Tensor:
        return (self._cast_parameters(y)[0] - 1) * y.log()


class Exp(PowerTransform):
    """exp(x)."""

    def __init__(self, name: str = "Exp") -> None:
        super().__init__(name=name)


class ScalarAffine(_StandardBijector):
    """scale·x + shift."""

    def __init__(
        self, scale: TensorData = 1.0, shift: TensorData = 0.0, name: str = "ScalarAffine"
    ) -> None:
        super().__init__(name, is_linear=True, scale=scale, shift=shift)

    def _forward(self, x: Tensor) -> Tensor:
        scale, shift = self._cast_parameters(x)
        return scale * x + shift

    def _inverse(self, y: Tensor) -> Tensor:
        scale, shift = self._cast_parameters(y)
        return (y - shift) / scale

    def _forward_log_jacobian(self, x: Tensor) -> Tensor:
        return self._cast_parameters(x)[0].abs().log()


class Softplus(_StandardBijector):
    """log(1 + exp(sharpness·x))/sharpness."""

    def __init__(self, sharpness: TensorData = 1.0, name: str = "Softplus") -> None:
        super().__init__(name, sharpness=sharpness)

    def _forward(self, x: Tensor) -> Tensor:
        (sharpness,) = self._cast_parameters(x)
        return -ops.logsigmoid(-sharpness * x) / sharpness

    def _inverse(self, y: Tensor) -> Tensor:
        (sharpness,) = self._cast_parameters(y)
        return y + ops.log(-ops.expm1(-sharpness * y)) / sharpness

    def _forward_log_jacobian(self, x: Tensor) -> Tensor:
        return ops.logsigmoid(self._cast_parameters(x)[0] * x)


class GumbelCDF(_StandardBijector):
    """exp(−exp(−(x − loc)/scale))."""

    def __init__(
        self, loc: TensorData = 0.0, scale: TensorData = 1.0, name: str = "GumbelCDF"
    ) -> None:
        super().__init__(name, loc=loc, scale=scale)
        self._check_constraint("scale", "positive", lambda x: x > 0)

    def _forward(self, x: Tensor) -> Tensor:
        loc, scale = self._cast_parameters(x)
        return ops.exp(-ops.exp((loc - x) / scale))

    def _inverse(self, y: Tensor) -> Tensor:
        loc, scale = self._cast_parameters(y)
        return loc - scale * ops.log(-y.log())

    def _forward_log_jacobian(self, x: Tensor) -> Tensor:
        loc, scale = self._cast_parameters(x)
        z = (loc - x) / scale
        return z - z.exp() - scale.log()


class Invert(Bijector):
    """The inverse of `bijector`."""

    def __init__(self, bijector: Bijector, name: str = "") -> None:
        ArgumentValidator(self).check_type("bijector", bijector, Bijector, "a Bijector")
        properties = bijector.is_constant_jacobian, bijector.is_injective
        super().__init__(*properties, name or f"Invert{bijector.name}", bijector.dtype)
        self.bijector = bijector
        self.batch_shape, self.is_scalar_batch = bijector.batch_shape, bijector.is_scalar_batch

    def forward(self, x: Tensor) -> Tensor:
        return self.bijector.inverse(x)

    def inverse(self, y: Tensor) -> Tensor:
        return self.bijector.forward(y)

    def forward_log_jacobian(self, x: Tensor) -> Tensor:
        return self.bijector.inverse_log_jacobian(x)

    def inverse_log_jacobian(self, y: Tensor) -> Tensor:
        return self.bijector.forward_log_jacobian(y)
