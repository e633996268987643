"""Random Tensors. Without a `generator`, they draw from the global stream. `device` is a hint."""

from collections.abc import Sequence
from typing import Any

from jaxms import functional as F
from jaxms import ops
from jaxms.core.runtime import dtypes
from jaxms.core.tensor import Tensor
from jaxms.core.tensor.boundary import apply_operation, wrap_if_array
from jaxms.core.tensor.methods.arguments import require_tensor, unpack_variadic
from jaxms.core.tensor.methods.conversions import check_device
from jaxms.core.variables.generator import Generator, draw_key
from jaxms.ops._stochastic import broadcast_sample_shape
from jaxms.typing import DTypeLike, ShapeLike
from jaxms.validation import ArgumentValidator

__all__ = [
    "bernoulli", "multinomial", "normal", "rand", "rand_like", "randint", "randint_like", "randn",
    "randn_like", "randperm",
]  # fmt: skip


def _draw(operation: object, generator: Generator | None, *arguments: object) -> Tensor:
    return wrap_if_array(apply_operation(operation, draw_key(generator), *arguments))


def rand(
    *size: ShapeLike,
    generator: Generator | None = None,
    dtype: DTypeLike | None = None,
    device: str | None = None,
) -> Tensor:
    """Return uniform samples from [0, 1), float32 by default."""
    check_device("rand", device)
    return _draw(F.random_uniform, generator, unpack_variadic(size), dtype or dtypes.float32)


def rand_like(
    input: Tensor, *, dtype: DTypeLike | None = None, device: str | None = None
) -> Tensor:
    """As `rand`, in the shape, and by default the dtype, of `input`."""
    return rand(ops.shape(input), dtype=dtype or input.dtype, device=device)


def randn(
    *size: ShapeLike,
    generator: Generator | None = None,
    dtype: DTypeLike | None = None,
    device: str | None = None,
) -> Tensor:
    """Return standard normal samples, float32 by default."""
    check_device("randn", device)
    return _draw(F.random_normal, generator, unpack_variadic(size), dtype or dtypes.float32)


def randn_like(
    input: Tensor, *, dtype: DTypeLike | None = None, device: str | None = None
) -> Tensor:
    """As `randn`, in the shape, and by default the dtype, of `input`."""
    return randn(ops.shape(input), dtype=dtype or input.dtype, device=device)


def _fill_integers(
    owner: str, x: Tensor, bounds: tuple[Any, ...], generator: Generator | None, device: str | None
) -> Tensor:
    check_device(owner, device)
    if len(bounds) not in (1, 2):
        raise TypeError(f"For '{owner}', pass 'high', or 'low' and 'high', but got {bounds}.")
    return x.random_(*(0, *bounds)[-2:], generator=generator)


def randint(
    *args: int | ShapeLike,
    generator: Generator | None = None,
    dtype: DTypeLike | None = None,
    device: str | None = None,
    size: ShapeLike | None = None,
) -> Tensor:
    """Return uniform integers from [low, high), int64 by default: ([low,] high, size)."""
    bounds, shape = (args[:-1], args[-1]) if size is None else (args, size)
    x = ops.zeros(shape, dtype or dtypes.int64)
    return _fill_integers("randint", x, bounds, generator, device)


def randint_like(
    *args: Tensor | int, dtype: DTypeLike | None = None, device: str | None = None
) -> Tensor:
    """As `randint`, in the shape and by default the dtype of a Tensor: (input, [low,] high)."""
    x = ops.zeros_like(require_tensor("randint_like", "input", args[0]), dtype=dtype)
    return _fill_integers("randint_like", x, args[1:], None, device)


def randperm(
    n: int, *, generator: Generator | None = None, dtype: DTypeLike = dtypes.int64
) -> Tensor:
    """Return a random permutation of the integers in [0, n)."""
    count = ArgumentValidator("randperm").check_int("n", int(n) if isinstance(n, Tensor) else n, 0)
    return _draw(F.shuffle, generator, ops.arange(count, dtype=dtype))


def bernoulli(input: Tensor, *, generator: Generator | None = None) -> Tensor:
    """Return 1 with the probability of each element, and otherwise 0."""
    return ops.zeros_like(input).bernoulli_(input, generator=generator)


def multinomial(
    input: Tensor,
    num_samples: int,
    replacement: bool = False,
    *,
    generator: Generator | None = None,
) -> Tensor:
    """Sample int64 indices from each row of unnormalised probabilities."""
    return _draw(F.multinomial, generator, input, num_samples, replacement).to(dtypes.int64)


def normal(
    mean: Tensor | float = 0.0,
    std: Tensor | float = 1.0,
    size: Sequence[int] | None = None,
    generator: Generator | None = None,
) -> Tensor:
    """Return normal samples in the broadcast shape of `mean`, `std` and `size`."""
    if not isinstance(std, Tensor):
        ArgumentValidator("normal").check_number("std", std, "[0, inf)")
    dtype = next((x.dtype for x in (mean, std) if isinstance(x, Tensor)), dtypes.float32)
    shape = broadcast_sample_shape(() if size is None else size, mean, std)
    return _draw(F.random_normal, generator, shape, dtype) * std + mean
