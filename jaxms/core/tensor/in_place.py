"""Tensor's in-place methods. Each writes the result of the method without the underscore."""

from __future__ import annotations

import builtins
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Self

import jax.numpy as jnp
import numpy as np

from jaxms import functional as F
from jaxms.core.tensor import boundary
from jaxms.core.tensor.boundary import apply_operation
from jaxms.core.tensor.methods import TensorMethods
from jaxms.core.tensor.methods.arguments import require_tensor, resolve_required_alias
from jaxms.core.tensor.methods.sampling import make_key
from jaxms.core.tensor.sharing import SharingSlot
from jaxms.typing import ArrayLike, ArrayOrScalar, Scalar, TensorData
from jaxms.validation import ArgumentValidator

if TYPE_CHECKING:
    from jaxms.core.tensor.tensor import Tensor
    from jaxms.core.variables.generator import Generator

# bfloat16 has the kind "V".
_RANK_BY_DTYPE_KIND = {"b": 0, "u": 1, "i": 1, "f": 2, "V": 2, "c": 3}


class InPlaceMethods(TensorMethods, SharingSlot):
    """The Tensor keeps its shape and dtype, and the Tensors that share its elements change too."""

    def _overwrite(self, value: TensorData) -> Self:
        """Write the values in place, so that the Tensors that share them change too."""
        self._write(boundary.to_value(value, self.dtype))
        return self

    def _write_result(self, method: str, result: Tensor) -> Self:
        if result.shape != self.shape:
            raise ValueError(
                f"For 'Tensor.{method}', the result must have the shape {self.shape} of the "
                f"Tensor, but has {result.shape}."
            )
        result_rank, own_rank = (_RANK_BY_DTYPE_KIND[x.dtype.dtype.kind] for x in (result, self))
        if result_rank > own_rank:
            raise TypeError(
                f"For 'Tensor.{method}', a {result.dtype} result cannot be stored in a Tensor of "
                f"{self.dtype}."
            )
        return self._overwrite(result)

    def copy_(self, src: ArrayLike, non_blocking: builtins.bool = False) -> Self:
        """Write `src`, broadcast and cast. `non_blocking` is a hint."""
        src = require_tensor("Tensor.copy_", "src", src)
        if src.shape != self.shape:
            src = apply_operation(F.broadcast_to, src, self.shape)
        return self._overwrite(src)

    def fill_(self, value: ArrayOrScalar) -> Self:
        return self._overwrite(self.fill(value))

    def zero_(self) -> Self:
        return self.fill_(0)

    def add_(self, other: TensorData, *, alpha: Scalar = 1) -> Self:
        return self._write_result("add_", self.add(other, alpha=alpha))

    def sub_(
        self, other: TensorData | None = None, *, alpha: Scalar = 1, y: TensorData | None = None
    ) -> Self:
        return self._write_result("sub_", self.sub(other, alpha=alpha, y=y))

    def mul_(self, other: TensorData) -> Self:
        return self._write_result("mul_", self.mul(other))

    def div_(self, other: TensorData, *, rounding_mode: str | None = None) -> Self:
        return self._write_result("div_", self.div(other, rounding_mode=rounding_mode))

    def floor_divide_(self, other: TensorData) -> Self:
        return self._write_result("floor_divide_", self // other)

    def remainder_(self, other: TensorData) -> Self:
        return self._write_result("remainder_", self % other)

    def clamp_(self, min: ArrayOrScalar | None = None, max: ArrayOrScalar | None = None) -> Self:
        return self._write_result("clamp_", self.clamp(min, max))

    def addmm_(
        self, mat1: ArrayLike, mat2: ArrayLike, *, beta: Scalar = 1, alpha: Scalar = 1
    ) -> Self:
        return self._write_result("addmm_", self.addmm(mat1, mat2, beta=beta, alpha=alpha))

    def erfinv_(self) -> Self:
        return self._write_result("erfinv_", self.erfinv())

    def exp_(self) -> Self:
        return self._write_result("exp_", self.exp())

    def floor_(self) -> Self:
        return self._write_result("floor_", self.floor())

    def log_(self) -> Self:
        return self._write_result("log_", self.log())

    def sigmoid_(self) -> Self:
        return self._write_result("sigmoid_", self.sigmoid())

    def sign_(self) -> Self:
        return self._write_result("sign_", self.sign())

    def tanh_(self) -> Self:
        return self._write_result("tanh_", self.tanh())

    def fill_diagonal_(self, fill_value: ArrayOrScalar, wrap: builtins.bool = False) -> Self:
        return self._overwrite(self.fill_diagonal(fill_value, wrap))

    def masked_fill_(self, mask: ArrayLike, value: ArrayOrScalar) -> Self:
        return self._write_result("masked_fill_", self.masked_fill(mask, value))

    def masked_scatter_(self, mask: ArrayLike, source: ArrayLike) -> Self:
        return self._overwrite(self.masked_scatter(mask, source))

    def index_add_(
        self, dim: builtins.int, index: ArrayLike, source: Tensor, *, alpha: Scalar = 1
    ) -> Self:
        return self._overwrite(self.index_add(dim, index, source, alpha=alpha))

    def index_copy_(self, dim: builtins.int, index: ArrayLike, tensor: ArrayLike) -> Self:
        """Write the slices of `tensor` along `dim` at `index`."""
        return self._overwrite(apply_operation(F.scatter_slices, self, dim, index, tensor))

    def index_fill_(self, dim: builtins.int, index: ArrayLike, value: ArrayOrScalar) -> Self:
        return self._overwrite(self.index_fill(dim, index, value))

    def index_put_(
        self, indices: Sequence[ArrayLike], values: TensorData, accumulate: builtins.bool = False
    ) -> Self:
        return self._overwrite(self.index_put(indices, values, accumulate))

    def put_(self, index: Tensor, source: Tensor, accumulate: builtins.bool = False) -> Self:
        """Write or add `source` at the row-major positions `index`."""
        arguments = (index.ravel(), source.ravel(), "add" if accumulate else "none")
        elements = apply_operation(F.scatter_slices, self.ravel(), 0, *arguments)
        return self._overwrite(elements.reshape(self.shape))

    def scatter_(
        self,
        dim: builtins.int,
        index: ArrayLike,
        src: ArrayOrScalar | None = None,
        *,
        reduce: str | None = None,
        value: Scalar | None = None,
    ) -> Self:
        """`value` is an alias of `src`."""
        source: Any = resolve_required_alias("scatter_", src=src, value=value)
        return self._overwrite(self.scatter(dim, index, source, reduce))

    def scatter_add_(self, dim: builtins.int, index: ArrayLike, src: ArrayLike) -> Self:
        return self._overwrite(self.scatter_add(dim, index, src))

    def normal_(
        self, mean: Scalar = 0, std: Scalar = 1, *, generator: Generator | None = None
    ) -> Self:
        """Fill with normal samples; by default from NumPy's generator, as initializers do."""
        if generator is None:
            return self._overwrite(np.random.normal(mean, std, self.shape))
        samples = apply_operation(
            F.random_normal, make_key(None, generator), self.shape, self.dtype
        )
        return self._overwrite(boundary.wrap_if_array(samples) * std + mean)

    def uniform_(
        self, from_: Scalar = 0, to: Scalar = 1, *, generator: Generator | None = None
    ) -> Self:
        """Fill with uniform samples from [from_, to)."""
        return self._overwrite(self.uniform(from_, to, generator))

    def bernoulli_(self, p: ArrayOrScalar = 0.5, *, generator: Generator | None = None) -> Self:
        """Fill with 1 with probability `p`, and otherwise with 0."""
        if isinstance(p, int | float):
            ArgumentValidator("Tensor.bernoulli_").check_number("p", p, "[0, 1]")
        key = make_key(None, generator)
        return self._overwrite(apply_operation(F.sample, key, "bernoulli", self.shape, p))

    def exponential_(self, lambd: Scalar = 1, *, generator: Generator | None = None) -> Self:
        """Fill with samples of the exponential distribution of rate `lambd`."""
        ArgumentValidator("Tensor.exponential_").check_number("lambd", lambd, "(0, inf)")
        key = make_key(None, generator)
        samples = apply_operation(F.sample, key, "exponential", self.shape, None, self.dtype)
        return self._overwrite(boundary.wrap_if_array(samples) / lambd)

    def random_(
        self,
        from_: builtins.int | Tensor = 0,
        to: builtins.int | Tensor | None = None,
        *,
        generator: Generator | None = None,
    ) -> Self:
        """Fill with uniform integers from [from_, to); by default up to the largest exact one."""
        validator, dtype = ArgumentValidator("Tensor.random_"), self.dtype.dtype
        if to is None and dtype.kind in "iub":
            to = 2 if dtype.kind == "b" else min(np.iinfo(dtype).max + 1, 2**63 - 1)
        elif to is None:
            to = 2 ** (jnp.finfo(dtype).nmant + 1) + 1
        low, high = (np.asarray(bound).item() for bound in (from_, to))
        validator.check_int("to", high, validator.check_int("from_", low) + 1)
        key = make_key(None, generator)
        return self._overwrite(
            apply_operation(F.random_integers, key, self.shape, low, high, "int64")
        )
