"""Names that published models import, and that only MindSpore's own runtime needs."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from jaxms.compat.executor import _pynative_executor  # noqa: F401
from jaxms.core.tensor import Tensor
from jaxms.core.tensor.sparse import RowTensor
from jaxms.core.transforms.gradient_hooks import HookHandle  # noqa: F401
from jaxms.core.variables import initializers, random_state
from jaxms.typing import ArrayOrScalar

StubTensor, RowTensorInner = Tensor, RowTensor
_INITIALIZER_ALIAS = initializers._INITIALIZERS_BY_NAME
kMakeTuple, kTupleGetItem = "MakeTuple", "TupleGetItem"


def _get_graph_seed(op_seed: int | None, kernel_name: str) -> tuple[int, int]:
    return random_state.get_seed() or 0, op_seed or 0


def _assignment(arr: np.ndarray, num: ArrayOrScalar) -> np.ndarray:
    arr[...] = num
    return arr


def _calculate_fan_in_and_fan_out(shape: Sequence[int]) -> tuple[int, ...]:
    return tuple(initializers.fans(shape).values())


def _calculate_correct_fan(shape: Sequence[int], mode: str) -> int:
    return initializers.fans(shape)[mode.lower()]


def _calculate_gain(nonlinearity: str, param: float | None = None) -> float:
    return initializers.gain(nonlinearity, 0.01 if param is None else param)


def _init_random_uniform(a: float, b: float, shape: Sequence[int]) -> np.ndarray:
    return np.random.uniform(a, b, shape).astype(np.float32)


def _init_random_normal(mean: float, sigma: float, shape: Sequence[int]) -> np.ndarray:
    return np.random.normal(mean, sigma, shape).astype(np.float32)


def _register(*aliases: str) -> Callable[[type[initializers.Initializer]], type[Any]]:
    """Return a decorator that makes an Initializer class available by name."""

    def register_class(cls: type[initializers.Initializer]) -> type[Any]:
        for name in (cls.__name__, *aliases):
            _INITIALIZER_ALIAS.setdefault(name.lower().replace("_", ""), cls)
        return cls

    return register_class


def run_check() -> None:
    """Multiply two Tensors, and print the device that did it."""
    product = Tensor([2.0]) * Tensor([3.0])
    print(f"jaxms computed 2 * 3 = {product.item()} on {product.array.device}.")
