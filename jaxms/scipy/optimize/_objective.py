"""The adapter between a function of Tensors and SciPy's routines."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from jaxms.core.tensor import Tensor
from jaxms.core.transforms.autodiff import grad

TensorFunction: TypeAlias = Callable[..., Tensor]


class HostObjective:
    """Evaluates a function and its gradient on float64 vectors, and counts the evaluations."""

    def __init__(self, function: TensorFunction, jac: TensorFunction | None, like: Tensor) -> None:
        self._function, self._jac = function, jac or grad(function)
        self._shape, self._dtype = like.shape, like.dtype
        self.value_count = self.gradient_count = 0

    def to_tensor(self, vector: np.ndarray) -> Tensor:
        return Tensor(vector.reshape(self._shape), self._dtype)

    def compute_value(self, vector: np.ndarray) -> float:
        self.value_count += 1
        return float(self._function(self.to_tensor(vector)))

    def compute_gradient(self, vector: np.ndarray) -> np.ndarray:
        self.gradient_count += 1
        return to_vector(self._jac(self.to_tensor(vector)))


def to_vector(x: Tensor) -> np.ndarray:
    return np.array(x, np.float64).ravel()
