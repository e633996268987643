"""Initializers. They draw from NumPy's global generator, which `set_seed` seeds.

Inside a JAX or Flax transform, they run through `traced_sampling`.
"""

import contextlib
import copy
import functools
import math
import threading
from collections.abc import Iterator, Sequence
from contextvars import ContextVar
from typing import Any, TypeAlias

import numpy as np

from jaxms.core.runtime import dtypes
from jaxms.core.tensor import Tensor
from jaxms.core.variables import traced_sampling
from jaxms.typing import DTypeLike, ShapeLike, TensorData
from jaxms.validation import ArgumentValidator

_active_generator: ContextVar[np.random.Generator | None] = ContextVar(
    "jaxms_initializer_generator", default=None
)
_global_generator_lock = threading.RLock()
# That of a standard normal distribution that is truncated to [-2, 2].
_TRUNCATED_STANDARD_DEVIATION = math.sqrt(
    1 - 4 * math.exp(-2) / math.sqrt(2 * math.pi) / math.erf(math.sqrt(2))
)


def _make_generator() -> np.random.Generator:
    if generator := _active_generator.get():
        return generator
    return np.random.default_rng(np.random.randint(2**32, size=4, dtype=np.uint32))


@contextlib.contextmanager
def _seed_global_generator(generator: np.random.Generator) -> Iterator[None]:
    """Seed NumPy's global generator from `generator` for the duration of the block."""
    with _global_generator_lock:
        saved_state = np.random.get_state()
        np.random.seed(generator.integers(2**32, size=4, dtype=np.uint32))
        try:
            yield
        finally:
            np.random.set_state(saved_state)


def _fill_uniform(arr: np.ndarray, bound: float) -> None:
    arr[...] = (_make_generator().random(arr.shape, np.float32) * 2 - 1) * bound


def _fill_normal(arr: np.ndarray, sigma: float, mean: float = 0.0) -> None:
    if sigma < 0:
        raise ValueError(f"'sigma' must not be negative, but got {sigma}.")
    arr[...] = _make_generator().standard_normal(arr.shape, np.float32) * sigma + mean


def fans(shape: Sequence[int]) -> dict[str, int]:
    """Return the "fan_in" and "fan_out" of a weight shaped [out, in, *kernel]."""
    if len(shape) < 2:
        raise ValueError(f"This initializer needs at least 2 dimensions, but got shape {shape}.")
    receptive_field_size = math.prod(shape[2:])
    return {"fan_in": shape[1] * receptive_field_size, "fan_out": shape[0] * receptive_field_size}


def gain(nonlinearity: str, negative_slope: float) -> float:
    """Return the factor that preserves the variance of activations through `nonlinearity`."""
    gains = {
        "linear": 1,
        "sigmoid": 1,
        "tanh": 5 / 3,
        "relu": math.sqrt(2),
        "leaky_relu": math.sqrt(2 / (1 + negative_slope**2)),
    }
    name = "linear" if nonlinearity.startswith("conv") else nonlinearity
    if name not in gains:
        raise ValueError(f"'nonlinearity' must be one of {list(gains)}, but got {name!r}.")
    return gains[name]


class Initializer:
    """The base class. A subclass fills the NumPy array given to `_initialize`, in place."""

    def __init__(self, **kwargs: Any) -> None:
        self._kwargs = kwargs

    def _initialize(self, arr: np.ndarray) -> None:
        raise NotImplementedError(f"{type(self).__name__} must define '_initialize'.")

    def __call__(self, arr: np.ndarray) -> None:
        self._initialize(arr)

    def sample(self, shape: ShapeLike, dtype: DTypeLike) -> Any:
        """Return a new NumPy array filled by this initializer, or in a transform a JAX array."""
        numpy_dtype = dtypes.to_dtype(dtype).dtype
        if type(self) in (Constant, Zero, One) or not traced_sampling.needs_callback():
            arr = np.zeros(shape, numpy_dtype)
            self(arr)
            return arr
        dimensions = np.broadcast_shapes(shape)
        # The callback may run after the caller has changed this initializer's attributes.
        sample = functools.partial(copy.copy(self)._sample_from, dimensions, numpy_dtype)
        return traced_sampling.sample_in_callback(sample, _make_generator, dimensions, numpy_dtype)

    def _sample_from(
        self, shape: ShapeLike, dtype: np.dtype, generator: np.random.Generator
    ) -> np.ndarray:
        arr = np.zeros(shape, dtype)
        with contextlib.ExitStack() as stack:
            stack.callback(_active_generator.reset, _active_generator.set(generator))
            if type(self).__module__ != __name__:  # a user's subclass may call `np.random`
                stack.enter_context(_seed_global_generator(generator))
            self(arr)
        return arr


class Constant(Initializer):
    """Fills with `value`."""

    def __init__(self, value: TensorData) -> None:
        self.value = value

    def _initialize(self, arr: np.ndarray) -> None:
        arr[...] = self.value


class Zero(Constant):
    """Zeros."""

    def __init__(self, **kwargs: object) -> None:
        super().__init__(0)
        self._kwargs = kwargs


class One(Constant):
    """Ones."""

    def __init__(self, **kwargs: object) -> None:
        super().__init__(1)
        self._kwargs = kwargs


class Uniform(Initializer):
    """Uniform in ±scale."""

    def __init__(self, scale: float = 0.07) -> None:
        self.scale = scale

    def _initialize(self, arr: np.ndarray) -> None:
        _fill_uniform(arr, self.scale)


class Normal(Initializer):
    """Normal with standard deviation `sigma`, which is the first argument, and `mean`."""

    def __init__(self, sigma: float = 0.01, mean: float = 0.0) -> None:
        self.sigma, self.mean = sigma, mean

    def _initialize(self, arr: np.ndarray) -> None:
        _fill_normal(arr, self.sigma, self.mean)


class TruncatedNormal(Initializer):
    """Normal, truncated to [a, b]. The bounds are values, not multiples of `sigma`."""

    def __init__(
        self, sigma: float = 0.01, mean: float = 0.0, a: float = -2.0, b: float = 2.0
    ) -> None:
        if sigma <= 0 or a >= b:
            raise ValueError(
                f"TruncatedNormal needs sigma > 0 and a < b, but got {sigma}, {a}, {b}."
            )
        self.sigma, self.mean, self.a, self.b = sigma, mean, a, b

    def _initialize(self, arr: np.ndarray) -> None:
        import scipy.special  # at module level it would double the time of `import jaxms`

        low, high = scipy.special.ndtr((np.array([self.a, self.b]) - self.mean) / self.sigma)
        standard_samples = scipy.special.ndtri(_make_generator().uniform(low, high, arr.shape))
        arr[...] = np.clip(standard_samples * self.sigma + self.mean, self.a, self.b)


class _Xavier(Initializer):
    def __init__(self, gain: float = 1) -> None:
        self.gain = gain

    def _compute_sigma(self, shape: Sequence[int]) -> float:
        return self.gain * math.sqrt(2 / sum(fans(shape).values()))


class _He(Initializer):
    def __init__(
        self, negative_slope: float = 0, mode: str = "fan_in", nonlinearity: str = "leaky_relu"
    ) -> None:
        if mode.lower() not in ("fan_in", "fan_out"):
            raise ValueError(f"'mode' must be 'fan_in' or 'fan_out', but got {mode!r}.")
        self.negative_slope, self.mode, self.nonlinearity = negative_slope, mode, nonlinearity

    def _compute_sigma(self, shape: Sequence[int]) -> float:
        fan = fans(shape)[self.mode.lower()]
        return gain(self.nonlinearity, self.negative_slope) / math.sqrt(fan)


class XavierUniform(_Xavier):
    """Uniform with variance gain²·2/(fan_in + fan_out) (Glorot and Bengio, 2010)."""

    def _initialize(self, arr: np.ndarray) -> None:
        _fill_uniform(arr, math.sqrt(3) * self._compute_sigma(arr.shape))


class XavierNormal(_Xavier):
    """Normal with variance gain²·2/(fan_in + fan_out)."""

    def _initialize(self, arr: np.ndarray) -> None:
        _fill_normal(arr, self._compute_sigma(arr.shape))


class HeUniform(_He):
    """Uniform with variance gain²/fan (He et al., 2015)."""

    def _initialize(self, arr: np.ndarray) -> None:
        _fill_uniform(arr, math.sqrt(3) * self._compute_sigma(arr.shape))


class HeNormal(_He):
    """Normal with variance gain²/fan."""

    def _initialize(self, arr: np.ndarray) -> None:
        _fill_normal(arr, self._compute_sigma(arr.shape))


class Orthogonal(Initializer):
    """Orthonormal rows or columns, times `gain` (Saxe et al., 2014)."""

    def __init__(self, gain: float = 1.0) -> None:
        self.gain = gain

    def _initialize(self, arr: np.ndarray) -> None:
        matrix = _make_generator().standard_normal((len(arr), fans(arr.shape)["fan_in"]))
        left, _, right = np.linalg.svd(matrix, full_matrices=False)
        arr[...] = (self.gain * left @ right).reshape(arr.shape)


class Identity(Initializer):
    """A matrix with ones on its diagonal."""

    def _initialize(self, arr: np.ndarray) -> None:
        _check_rank(self, arr, (2,))
        arr[...] = np.eye(*arr.shape)


class Sparse(Initializer):
    """A normal matrix in which a fraction `sparsity` of each column is zero (Martens, 2010)."""

    def __init__(self, sparsity: float, sigma: float = 0.01) -> None:
        self.sparsity, self.sigma = sparsity, sigma

    def _initialize(self, arr: np.ndarray) -> None:
        _check_rank(self, arr, (2,))
        _fill_normal(arr, self.sigma)
        row_order = _make_generator().random(arr.shape).argsort(axis=0)
        arr[row_order < math.ceil(self.sparsity * len(arr))] = 0


class Dirac(Initializer):
    """A convolution kernel that copies the input channels of each of its `groups`."""

    def __init__(self, groups: int = 1) -> None:
        self.groups = groups

    def _initialize(self, arr: np.ndarray) -> None:
        _check_rank(self, arr, (3, 4, 5))
        if len(arr) % self.groups:
            raise ValueError(f"'groups' must divide {len(arr)} channels, but got {self.groups}.")
        identity = np.eye(len(arr) // self.groups, arr.shape[1])
        arr[...] = 0
        arr[..., *(size // 2 for size in arr.shape[2:])] = np.tile(identity, (self.groups, 1))


class VarianceScaling(Initializer):
    """Variance scale/fan, where `mode` selects "fan_in", "fan_out" or their mean, "fan_avg".

    `distribution` is "truncated_normal" (at ±2σ), "untruncated_normal" or "uniform".
    """

    def __init__(
        self, scale: float = 1.0, mode: str = "fan_in", distribution: str = "truncated_normal"
    ) -> None:
        validator = ArgumentValidator(self)
        self.scale = validator.check_number("scale", scale, "(0, inf)")
        self.mode = validator.check_choice("mode", mode, ("fan_in", "fan_out", "fan_avg"))
        self.distribution = validator.check_choice(
            "distribution", distribution, ("truncated_normal", "untruncated_normal", "uniform")
        )

    def _initialize(self, arr: np.ndarray) -> None:
        fan_by_mode = fans(arr.shape)
        fan = fan_by_mode.get(self.mode, sum(fan_by_mode.values()) / 2)
        sigma = math.sqrt(self.scale / max(fan, 1))
        if self.distribution == "uniform":
            _fill_uniform(arr, math.sqrt(3) * sigma)
        elif self.distribution == "untruncated_normal":
            _fill_normal(arr, sigma)
        else:
            sigma /= _TRUNCATED_STANDARD_DEVIATION
            TruncatedNormal(sigma, 0.0, -2 * sigma, 2 * sigma)(arr)


def _check_rank(owner: Initializer, arr: np.ndarray, ranks: tuple[int, ...]) -> None:
    if arr.ndim not in ranks:
        expected = f"of rank {' or '.join(map(str, ranks))}"
        raise ArgumentValidator(owner).make_error(ValueError, "shape", expected, arr.shape)


_INITIALIZERS_BY_NAME: dict[str, type[Initializer]] = {
    "identity": Identity,
    "dirac": Dirac,
    "variancescaling": VarianceScaling,
    "orthogonal": Orthogonal,
    "zero": Zero,
    "zeros": Zero,
    "one": One,
    "ones": One,
    "uniform": Uniform,
    "normal": Normal,
    "truncatednormal": TruncatedNormal,
    "xavieruniform": XavierUniform,
    "xaviernormal": XavierNormal,
    "heuniform": HeUniform,
    "henormal": HeNormal,
}


InitializerLike: TypeAlias = Initializer | str | float | np.number | Tensor | np.ndarray
"""An Initializer, the name of one, a constant, or the initial values themselves."""


def initializer(
    init: InitializerLike, shape: ShapeLike | None = None, dtype: DTypeLike = dtypes.float32
) -> Tensor:
    """Return a Tensor filled from `init`. If `init` is a Tensor, return it unchanged."""
    shape = (shape,) if isinstance(shape, int | np.integer) else shape
    if isinstance(init, Tensor | np.ndarray):
        if shape is not None and tuple(shape) != init.shape:
            raise ValueError(
                f"For 'initializer', 'init' must have shape {tuple(shape)}, but got {init.shape}."
            )
        return init if isinstance(init, Tensor) else Tensor(init, dtype)
    if isinstance(init, str):
        initializer_class = _INITIALIZERS_BY_NAME.get(init.lower().replace("_", ""))
        if initializer_class is None:
            raise ValueError(
                f"For 'initializer', {init!r} is none of {list(_INITIALIZERS_BY_NAME)}."
            )
        init = initializer_class()
    elif isinstance(init, int | float | np.number):
        init = Constant(init)
    elif not isinstance(init, Initializer):
        raise TypeError(
            "For 'initializer', 'init' must be a Tensor, an Initializer, a name or a number, "
            f"but got {type(init).__name__}."
        )
    if shape is None or min(shape, default=1) <= 0:
        raise ValueError(f"For 'initializer', 'shape' must be positive ints, but got {shape}.")
    return Tensor(shape=tuple(shape), dtype=dtype, init=init)
