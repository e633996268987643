"""The base classes of distributions and bijectors, and the distribution that combines the two."""

from collections.abc import Callable, Mapping
from typing import Any

import jax
import numpy as np

from jaxms import ops
from jaxms.core.cell import Cell
from jaxms.core.runtime import dtypes
from jaxms.core.tensor import Tensor
from jaxms.typing import Shape, TensorData
from jaxms.validation import ArgumentValidator

# For a method that a distribution does not define, those that it follows from, by preference.
_DERIVATIONS: dict[str, dict[str, Callable[[Tensor], Tensor]]] = {
    "prob": {"log_prob": ops.exp},
    "log_prob": {"prob": ops.log},
    "sd": {"var": ops.sqrt},
    "var": {"sd": ops.square},
    "cdf": {
        "log_cdf": ops.exp,
        "survival_function": lambda y: 1 - y,
        "log_survival": lambda y: -ops.expm1(y),
    },
    "log_cdf": {
        "cdf": ops.log,
        "survival_function": lambda y: ops.log1p(-y),
        "log_survival": lambda y: ops.log(-ops.expm1(y)),
    },
    "survival_function": {
        "log_survival": ops.exp,
        "cdf": lambda y: 1 - y,
        "log_cdf": lambda y: -ops.expm1(y),
    },
    "log_survival": {
        "survival_function": ops.log,
        "cdf": lambda y: ops.log1p(-y),
        "log_cdf": lambda y: ops.log(-ops.expm1(y)),
    },
}


class _Parameterized(Cell):
    """A Cell whose `param["param_dict"]` has its parameters, which broadcast to `batch_shape`."""

    def __init__(
        self, name: str | None, dtype: dtypes.Type | None, param: Mapping[str, Any]
    ) -> None:
        super().__init__()
        self.name = ArgumentValidator(self).check_type("name", name, str, "a string")
        self.dtype = dtype
        self.parameters = {k: v for k, v in param.items() if k != "self" and k[0] != "_"}
        self.default_parameters: tuple[Tensor | None, ...] = ()
        self.parameter_names: tuple[str, ...] = ()
        values = list(self.parameters.get("param_dict", {}).values())
        self.is_scalar_batch = all(isinstance(value, int | float | None) for value in values)
        self.batch_shape: Shape | None = None
        if all(value is not None for value in values):
            self.batch_shape = np.broadcast_shapes(*map(np.shape, values))

    def _register_parameter(self, value: TensorData | None, name: str, dtype: Any) -> Any:
        if isinstance(value, bool | str):
            raise ArgumentValidator(self).make_error(TypeError, name, "numeric", value)
        # A Parameter stays itself, so that training changes the distribution.
        is_kept = value is None or (isinstance(value, Tensor) and value._is_variable)
        tensor: Any = value if is_kept else Tensor(value, dtype)
        self.default_parameters += (tensor,)
        self.parameter_names += (name,)
        return tensor

    def _check_tensor(self, value: Tensor, name: str) -> Tensor:
        return ArgumentValidator(self).check_type(name, value, Tensor, "a Tensor")

    def _check_constraint(self, name: str, expected: str, is_valid: Callable[..., Any]) -> None:
        """Apply `is_valid` to the constant parameters `name`, which is one or several names."""
        values = [self.parameters["param_dict"][key] for key in name.split()]
        if any(value is None or getattr(value, "_is_variable", False) for value in values):
            return
        arrays = [x._read_untracked() if isinstance(x, Tensor) else x for x in values]
        is_concrete = not any(isinstance(x, jax.core.Tracer) for x in arrays)
        if is_concrete and not np.all(is_valid(*map(np.asarray, arrays))):
            raise ArgumentValidator(self).make_error(ValueError, name, expected, values)

    def construct(self, name: str, *args: Any, **kwargs: Any) -> Any:
        if name.startswith("_") or hasattr(Cell, name) or not callable(getattr(self, name, None)):
            raise NotImplementedError(f"The {self.name} has no method '{name}'.")
        return getattr(self, name)(*args, **kwargs)


class Distribution(_Parameterized):
    """The base class. `distribution(name, ...)` calls the method `name`.

    A subclass defines methods such as `_log_prob`, `_cdf`, `_mean`, `_var` and `_sample`, and those
    that follow from them are derived. Each method takes the parameters as optional last arguments,
    which replace those of the constructor.
    """

    def __init__(
        self, seed: int | None, dtype: dtypes.Type | None, name: str, param: Mapping[str, Any]
    ) -> None:
        super().__init__(name, dtype, param)
        validator = ArgumentValidator(self)
        self.seed = validator.check_int("seed", seed or 0, 0)
        self.broadcast_shape = self.batch_shape
        values = self.parameters.get("param_dict", {}).values()
        types = {dtypes.to_dtype(value.dtype) for value in values if hasattr(value, "dtype")}
        if len(types) > 1:
            raise validator.make_error(TypeError, "parameters", "of one dtype", types)
        common_type = types.pop() if types else dtype
        is_half = common_type in (dtypes.float16, dtypes.bfloat16)
        self.parameter_type = common_type if is_half else dtypes.float32

    def _add_parameter(self, value: TensorData | None, name: str) -> Any:
        return self._register_parameter(value, name, self.parameter_type)

    def _resolve_parameters(self, *args: Tensor | None) -> list[Tensor]:
        tensors = []
        for value, default, name in zip(
            args, self.default_parameters, self.parameter_names, strict=True
        ):
            if value is None and default is None:
                expected = "given to the constructor or to the method"
                raise ArgumentValidator(self).make_error(TypeError, name, expected, None)
            tensor: Any = default if value is None else self._check_tensor(value, name)
            tensors.append(tensor.to(self.parameter_type))
        return tensors

    def _check_param_type(self, *args: Tensor | None) -> Any:
        """Return the given parameters or else the constructor's, broadcast; one alone as itself."""
        tensors = self._resolve_parameters(*args)
        shape = np.broadcast_shapes(*(x.shape for x in tensors))
        return tuple(x.broadcast_to(shape) for x in tensors) if len(tensors) > 1 else tensors[0]

    def _find_method(self, name: str) -> Callable[..., Any] | None:
        return getattr(self, f"_{name}", None)

    def _call_method(self, name: str, /, *args: Any, **kwargs: Any) -> Any:
        for source, convert in {name: lambda y: y, **_DERIVATIONS.get(name, {})}.items():
            if (method := self._find_method(source)) is not None:
                return convert(method(*args, **kwargs))
        raise NotImplementedError(f"'{name}' is not implemented for the {self.name} distribution.")

    def get_dist_type(self) -> str:
        """Return the name of the family, which `kl_loss` takes."""
        return self._call_method("get_dist_type")

    def get_dist_args(self, *args: Tensor | None, **kwargs: Tensor | None) -> tuple[Tensor, ...]:
        """Return the parameters."""
        return self._call_method("get_dist_args", *args, **kwargs)

    def prob(self, value: Tensor, *args: Tensor | None, **kwargs: Tensor | None) -> Tensor:
        """Return the density or the probability of `value`."""
        return self._call_method("prob", value, *args, **kwargs)

    def log_prob(self, value: Tensor, *args: Tensor | None, **kwargs: Tensor | None) -> Tensor:
        """Return the logarithm of `prob`."""
        return self._call_method("log_prob", value, *args, **kwargs)

    def cdf(self, value: Tensor, *args: Tensor | None, **kwargs: Tensor | None) -> Tensor:
        """Return the probability of at most `value`."""
        return self._call_method("cdf", value, *args, **kwargs)

    def log_cdf(self, value: Tensor, *args: Tensor | None, **kwargs: Tensor | None) -> Tensor:
        """Return the logarithm of `cdf`."""
        return self._call_method("log_cdf", value, *args, **kwargs)

    def survival_function(
        self, value: Tensor, *args: Tensor | None, **kwargs: Tensor | None
    ) -> Tensor:
        """Return the probability of more than `value`."""
        return self._call_method("survival_function", value, *args, **kwargs)

    def log_survival(self, value: Tensor, *args: Tensor | None, **kwargs: Tensor | None) -> Tensor:
        """Return the logarithm of `survival_function`."""
        return self._call_method("log_survival", value, *args, **kwargs)

    def mean(self, *args: Tensor | None, **kwargs: Tensor | None) -> Tensor:
        """Return the mean."""
        return self._call_method("mean", *args, **kwargs)

    def mode(self, *args: Tensor | None, **kwargs: Tensor | None) -> Tensor:
        """Return the most probable value."""
        return self._call_method("mode", *args, **kwargs)

    def sd(self, *args: Tensor | None, **kwargs: Tensor | None) -> Tensor:
        """Return the standard deviation."""
        return self._call_method("sd", *args, **kwargs)

    def var(self, *args: Tensor | None, **kwargs: Tensor | None) -> Tensor:
        """Return the variance."""
        return self._call_method("var", *args, **kwargs)

    def entropy(self, *args: Tensor | None, **kwargs: Tensor | None) -> Tensor:
        """Return the entropy, in nats."""
        return self._call_method("entropy", *args, **kwargs)

    def kl_loss(self, dist: str, *args: Tensor | None, **kwargs: Tensor | None) -> Tensor:
        """Return KL(self ‖ other). `dist` is the other's family; its parameters come first."""
        return self._call_method("kl_loss", dist, *args, **kwargs)

    def cross_entropy(self, dist: str, *args: Tensor | None, **kwargs: Tensor | None) -> Tensor:
        """Return the entropy plus `kl_loss`."""
        return self._call_method("cross_entropy", dist, *args, **kwargs)

    def sample(self, *args: Any, **kwargs: Any) -> Tensor:
        """Return samples whose shape is the first argument, `shape`, and then the batch shape."""
        return self._call_method("sample", *args, **kwargs)


class Bijector(_Parameterized):
    """An invertible function. Calling it with a distribution gives a TransformedDistribution.

    A subclass defines `_forward`, `_inverse`, `_forward_log_jacobian` and `_inverse_log_jacobian`.
    """

    def __init__(
        self,
        is_constant_jacobian: bool = False,
        is_injective: bool = True,
        name: str | None = None,
        dtype: dtypes.Type | None = None,
        param: Mapping[str, Any] | None = None,
    ) -> None:
        super().__init__(name, dtype, param or {})
        validator = ArgumentValidator(self)
        self.is_constant_jacobian = validator.check_bool(
            "is_constant_jacobian", is_constant_jacobian
        )
        self.is_injective = validator.check_bool("is_injective", is_injective)

    def _add_parameter(self, value: TensorData, name: str) -> Tensor:
        return self._check_value_dtype(self._register_parameter(value, name, None), name)

    def _check_value_dtype(self, value: Tensor, name: str = "value") -> Tensor:
        allowed_types = dtypes.float_type if self.dtype is None else (self.dtype,)
        if self._check_tensor(value, name).dtype not in allowed_types:
            raise ArgumentValidator(self).make_error(
                TypeError, name, "of a float dtype", value.dtype
            )
        return value

    def cast_param_by_value(self, value: Tensor, para: Tensor) -> Tensor:
        """Return `para` in the dtype of `value`."""
        return para.to(value.dtype)

    def shape_mapping(self, shape: Shape) -> Shape:
        """Return the shape of the output for an input of `shape`."""
        return np.broadcast_shapes(shape, self.batch_shape or ())

    def forward(self, value: Tensor, *args: Any, **kwargs: Any) -> Tensor:
        """Return f(value)."""
        return self._forward(self._check_value_dtype(value), *args, **kwargs)

    def inverse(self, value: Tensor, *args: Any, **kwargs: Any) -> Tensor:
        """Return f⁻¹(value)."""
        return self._inverse(self._check_value_dtype(value), *args, **kwargs)

    def forward_log_jacobian(self, value: Tensor, *args: Any, **kwargs: Any) -> Tensor:
        """Return the logarithm of the absolute derivative of f at `value`."""
        return self._forward_log_jacobian(self._check_value_dtype(value), *args, **kwargs)

    def inverse_log_jacobian(self, value: Tensor, *args: Any, **kwargs: Any) -> Tensor:
        """Return the logarithm of the absolute derivative of f⁻¹ at `value`."""
        return self._inverse_log_jacobian(self._check_value_dtype(value), *args, **kwargs)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if args and isinstance(args[0], Distribution):
            return TransformedDistribution(self, args[0])
        return super().__call__(*args, **kwargs)


class TransformedDistribution(Distribution):
    """The distribution of `bijector.forward(x)`, for x from `distribution`.

    As in MindSpore, the cumulative methods assume that the bijector is increasing. `seed` is a
    hint: `distribution` draws the samples.
    """

    def __init__(
        self,
        bijector: Bijector,
        distribution: Distribution,
        seed: int | None = None,
        name: str = "transformed_distribution",
    ) -> None:
        validator = ArgumentValidator(self)
        validator.check_type("bijector", bijector, Bijector, "a Bijector")
        validator.check_type("distribution", distribution, Distribution, "a Distribution")
        if distribution.dtype not in dtypes.float_type:
            expected = "of a float dtype"
            raise validator.make_error(TypeError, "distribution", expected, distribution.dtype)
        super().__init__(seed, distribution.dtype, name, {})
        self.bijector, self.distribution = bijector, distribution
        self.is_linear_transformation = bijector.is_constant_jacobian
        self.is_scalar_batch = bijector.is_scalar_batch and distribution.is_scalar_batch
        shape = self.batch_shape = distribution.batch_shape
        self.broadcast_shape = None if shape is None else bijector.shape_mapping(shape)

    def _cdf(self, value: Tensor, *args: Any, **kwargs: Any) -> Tensor:
        return self.distribution.cdf(self.bijector.inverse(value), *args, **kwargs)

    def _log_prob(self, value: Tensor, *args: Any, **kwargs: Any) -> Tensor:
        log_prob = self.distribution.log_prob(self.bijector.inverse(value), *args, **kwargs)
        adjusted = log_prob + self.bijector.inverse_log_jacobian(value)
        return ops.where(log_prob == -np.inf, log_prob, adjusted)

    def _sample(self, *args: Any, **kwargs: Any) -> Tensor:
        return self.bijector.forward(self.distribution.sample(*args, **kwargs))

    def _mean(self, *args: Any, **kwargs: Any) -> Tensor:
        if not self.is_linear_transformation:
            raise ValueError(f"The mean is unknown, because {self.bijector.name} is not linear.")
        return self.bijector.forward(self.distribution.mean(*args, **kwargs))
