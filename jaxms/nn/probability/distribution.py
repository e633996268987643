"""Probability distributions. A parameter that is None must be passed to each method instead.

A nonzero `seed` gives a distribution a random stream of its own.
"""

import functools
from collections.abc import Callable, Mapping
from typing import Any, ClassVar

import numpy as np

from jaxms.core.runtime import dtypes
from jaxms.core.tensor import Tensor
from jaxms.core.tensor.boundary import apply_operation
from jaxms.core.variables import random_state
from jaxms.functional._distributions import FAMILIES, draw_samples, evaluate_formula
from jaxms.nn.probability._base import Distribution, TransformedDistribution
from jaxms.typing import Shape, TensorData
from jaxms.validation import ArgumentValidator

__all__ = [
    "Bernoulli", "Beta", "Categorical", "Cauchy", "Distribution", "Exponential", "Gamma",
    "Geometric", "Gumbel", "HalfNormal", "Laplace", "LogNormal", "Logistic", "Normal", "Poisson",
    "StudentT", "TransformedDistribution", "Uniform",
]  # fmt: skip

_VALUE_METHODS = ("prob", "log_prob", "cdf", "log_cdf", "survival_function", "log_survival")
_POSITIVE_PARAMETERS = (
    "concentration",
    "concentration0",
    "concentration1",
    "df",
    "rate",
    "scale",
    "sd",
)
# These are the names of methods, so their values have MindSpore's private attributes.
_PRIVATE_ATTRIBUTES = {"df": "_df_value", "mean": "_mean_value", "sd": "_sd_value"}


class _StandardDistribution(Distribution):
    """A distribution whose formulas are `FAMILIES[_family]`."""

    _family: ClassVar[str]
    _is_discrete: ClassVar[bool] = False

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        if cls.__module__ == __name__:
            cls._family = cls.__name__

    def __init__(
        self, seed: int | None, dtype: dtypes.Type, name: str, **parameters: TensorData | None
    ) -> None:
        if dtype not in dtypes.float_type and not (self._is_discrete and dtype.dtype.kind in "iu"):
            raise ArgumentValidator(self).make_error(TypeError, "dtype", "a float dtype", dtype)
        super().__init__(seed, dtype, name, {"param_dict": parameters})
        self._stream = random_state.RandomStream(self.seed or None)
        for key, value in parameters.items():
            setattr(self, _PRIVATE_ATTRIBUTES.get(key, key), self._add_parameter(value, key))
            if key in _POSITIVE_PARAMETERS:
                self._check_constraint(key, "positive", lambda x: x > 0)
            elif key == "probs":
                self._check_constraint(key, "in (0, 1)", lambda x: (x > 0) & (x < 1))

    def _bind_parameters(
        self, args: tuple[Tensor | None, ...], kwargs: Mapping[str, Tensor | None]
    ) -> list[Tensor | None]:
        """Return the parameters by position. MindSpore also calls them `probs1` and `name_a`."""
        keywords = {k.replace("probs1", "probs").removesuffix("_a"): v for k, v in kwargs.items()}
        remaining_names = self.parameter_names[len(args) :]
        if len(args) > len(self.parameter_names) or keywords.keys() - set(remaining_names):
            expected, actual = f"among {self.parameter_names}", (len(args), *kwargs)
            raise ArgumentValidator(self).make_error(TypeError, "parameters", expected, actual)
        return [*args, *map(keywords.get, remaining_names)]

    def _evaluate(self, method: str, /, *args: Any, **kwargs: Any) -> Tensor:
        count = len(self.parameter_names) if method == "kl_loss" else int(method in _VALUE_METHODS)
        values = [self._check_tensor(x, "value").to(self.parameter_type) for x in args[:count]]
        parameters = self._resolve_parameters(*self._bind_parameters(args[count:], kwargs))
        result = apply_operation(evaluate_formula, values, parameters, self._family, method)
        return result.to(self.dtype) if method == "mode" else result

    def _find_method(self, name: str) -> Callable[..., Any] | None:
        if (method := super()._find_method(name)) is None and name in FAMILIES[self._family]:
            return functools.partial(self._evaluate, name)
        return method

    def _require_formula(self, name: str) -> None:
        if name not in FAMILIES[self._family]:
            raise NotImplementedError(
                f"'{name}' is not implemented for the {self.name} distribution."
            )

    def _get_dist_type(self) -> str:
        return self._family

    def _get_dist_args(self, *args: Any, **kwargs: Any) -> tuple[Tensor | None, ...]:
        pairs = zip(self._bind_parameters(args, kwargs), self.default_parameters, strict=True)
        return tuple(default if value is None else value for value, default in pairs)

    def _split_other_parameters(
        self, dist: str, args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> tuple[list[Any], list[Any]]:
        """Return the parameters of the other distribution, `name_b` by keyword, and its own."""
        self._require_formula("kl_loss")
        ArgumentValidator(self).check_equal("dist", dist, self._family)
        other = {key[:-2]: kwargs.pop(key) for key in list(kwargs) if key.endswith("_b")}
        count = len(self.parameter_names)
        return self._bind_parameters(args[:count], other), self._bind_parameters(
            args[count:], kwargs
        )

    def _kl_loss(self, dist: str, *args: Any, **kwargs: Any) -> Tensor:
        other, own = self._split_other_parameters(dist, args, kwargs)
        return self._evaluate("kl_loss", *other, *own)

    def _cross_entropy(self, dist: str, *args: Any, **kwargs: Any) -> Tensor:
        other, own = self._split_other_parameters(dist, args, kwargs)
        return self.entropy(*own) + self._evaluate("kl_loss", *other, *own)

    def _sample(self, shape: Shape = (), *args: Any, **kwargs: Any) -> Tensor:
        self._require_formula("sample")
        ArgumentValidator(self).check_type("shape", shape, tuple, "a tuple")
        parameters = self._resolve_parameters(*self._bind_parameters(args, kwargs))
        key = random_state.draw_key(self._stream, prefer_local=bool(self.seed))
        return apply_operation(draw_samples, key, parameters, self._family, shape).to(self.dtype)


class Bernoulli(_StandardDistribution):
    """1 with the probability `probs`, and otherwise 0."""

    _is_discrete = True

    def __init__(
        self,
        probs: TensorData | None = None,
        seed: int | None = None,
        dtype: dtypes.Type = dtypes.int32,
        name: str = "Bernoulli",
    ) -> None:
        super().__init__(seed, dtype, name, probs=probs)


class Beta(_StandardDistribution):
    """The density is proportional to x^(concentration1 − 1)·(1 − x)^(concentration0 − 1)."""

    def __init__(
        self,
        concentration1: TensorData | None = None,
        concentration0: TensorData | None = None,
        seed: int | None = None,
        dtype: dtypes.Type = dtypes.float32,
        name: str = "Beta",
    ) -> None:
        super().__init__(
            seed, dtype, name, concentration1=concentration1, concentration0=concentration0
        )


class Categorical(_StandardDistribution):
    """An index along the last axis of `probs`, which sums to 1."""

    _is_discrete = True

    def __init__(
        self,
        probs: TensorData | None = None,
        seed: int | None = None,
        dtype: dtypes.Type = dtypes.int32,
        name: str = "Categorical",
    ) -> None:
        super().__init__(seed, dtype, name, probs=probs)
        self._check_constraint(
            "probs", "rows that sum to 1", lambda p: p.ndim and np.allclose(p.sum(-1), 1, atol=1e-3)
        )
        if self.batch_shape is not None:
            self.broadcast_shape = self.batch_shape[:-1]
            self.is_scalar_batch = not self.broadcast_shape


class Cauchy(_StandardDistribution):
    """The density is proportional to 1/(1 + ((x − loc)/scale)²). It has no moments."""

    def __init__(
        self,
        loc: TensorData | None = None,
        scale: TensorData | None = None,
        seed: int | None = None,
        dtype: dtypes.Type = dtypes.float32,
        name: str = "Cauchy",
    ) -> None:
        super().__init__(seed, dtype, name, loc=loc, scale=scale)

    def _mean(self, *args: Any, **kwargs: Any) -> Tensor:
        raise ValueError("The Cauchy distribution has no mean and no variance.")

    _var = _mean


class Exponential(_StandardDistribution):
    """The density is rate·exp(−rate·x), for x ≥ 0."""

    def __init__(
        self,
        rate: TensorData | None = None,
        seed: int | None = None,
        dtype: dtypes.Type = dtypes.float32,
        name: str = "Exponential",
    ) -> None:
        super().__init__(seed, dtype, name, rate=rate)


class Gamma(_StandardDistribution):
    """The density is proportional to x^(concentration − 1)·exp(−rate·x), for x > 0."""

    def __init__(
        self,
        concentration: TensorData | None = None,
        rate: TensorData | None = None,
        seed: int | None = None,
        dtype: dtypes.Type = dtypes.float32,
        name: str = "Gamma",
    ) -> None:
        super().__init__(seed, dtype, name, concentration=concentration, rate=rate)


class Geometric(_StandardDistribution):
    """The number of failures before the first success, which has the probability `probs`."""

    _is_discrete = True

    def __init__(
        self,
        probs: TensorData | None = None,
        seed: int | None = None,
        dtype: dtypes.Type = dtypes.int32,
        name: str = "Geometric",
    ) -> None:
        super().__init__(seed, dtype, name, probs=probs)


class Gumbel(_StandardDistribution):
    """The cumulative distribution is exp(−exp(−(x − loc)/scale))."""

    def __init__(
        self,
        loc: TensorData,
        scale: TensorData,
        seed: int | None = 0,
        dtype: dtypes.Type = dtypes.float32,
        name: str = "Gumbel",
    ) -> None:
        super().__init__(seed, dtype, name, loc=loc, scale=scale)


class HalfNormal(_StandardDistribution):
    """Twice the density of Normal, for x ≥ 0."""

    def __init__(
        self,
        mean: TensorData | None = None,
        sd: TensorData | None = None,
        seed: int | None = None,
        dtype: dtypes.Type = dtypes.float32,
        name: str = "HalfNormal",
    ) -> None:
        super().__init__(seed, dtype, name, mean=mean, sd=sd)


class Laplace(_StandardDistribution):
    """The density is exp(−|x − mean|/sd)/(2·sd)."""

    def __init__(
        self,
        mean: TensorData | None = None,
        sd: TensorData | None = None,
        seed: int | None = None,
        dtype: dtypes.Type = dtypes.float32,
        name: str = "Laplace",
    ) -> None:
        super().__init__(seed, dtype, name, mean=mean, sd=sd)


class Logistic(_StandardDistribution):
    """The cumulative distribution is sigmoid((x − loc)/scale)."""

    def __init__(
        self,
        loc: TensorData | None = None,
        scale: TensorData | None = None,
        seed: int | None = None,
        dtype: dtypes.Type = dtypes.float32,
        name: str = "Logistic",
    ) -> None:
        super().__init__(seed, dtype, name, loc=loc, scale=scale)


class LogNormal(_StandardDistribution):
    """The exponential of a Normal with the mean `loc` and the deviation `scale`."""

    def __init__(
        self,
        loc: TensorData | None = None,
        scale: TensorData | None = None,
        seed: int | None = 0,
        dtype: dtypes.Type = dtypes.float32,
        name: str = "LogNormal",
    ) -> None:
        super().__init__(seed, dtype, name, loc=loc, scale=scale)


class Normal(_StandardDistribution):
    """The Gaussian distribution. Its samples are differentiable in the parameters."""

    def __init__(
        self,
        mean: TensorData | None = None,
        sd: TensorData | None = None,
        seed: int | None = None,
        dtype: dtypes.Type = dtypes.float32,
        name: str = "Normal",
    ) -> None:
        super().__init__(seed, dtype, name, mean=mean, sd=sd)


class Poisson(_StandardDistribution):
    """The number of events of a Poisson process that expects `rate` of them."""

    _is_discrete = True

    def __init__(
        self,
        rate: TensorData | None = None,
        seed: int | None = None,
        dtype: dtypes.Type = dtypes.float32,
        name: str = "Poisson",
    ) -> None:
        super().__init__(seed, dtype, name, rate=rate)


class StudentT(_StandardDistribution):
    """Student's t with `df` degrees of freedom, scaled by `sd` and shifted by `mean`."""

    def __init__(
        self,
        df: TensorData | None = None,
        mean: TensorData | None = None,
        sd: TensorData | None = None,
        seed: int | None = None,
        dtype: dtypes.Type = dtypes.float32,
        name: str = "StudentT",
    ) -> None:
        super().__init__(seed, dtype, name, df=df, mean=mean, sd=sd)


class Uniform(_StandardDistribution):
    """A constant density from `low` to `high`."""

    def __init__(
        self,
        low: TensorData | None = None,
        high: TensorData | None = None,
        seed: int | None = None,
        dtype: dtypes.Type = dtypes.float32,
        name: str = "Uniform",
    ) -> None:
        super().__init__(seed, dtype, name, low=low, high=high)
        self._check_constraint("low high", "ascending", np.less)
