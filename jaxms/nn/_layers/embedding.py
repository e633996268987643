"""Layers that map indices to vectors."""

from collections.abc import Sequence

from jaxms import functional as F
from jaxms import ops
from jaxms.core.runtime import dtypes
from jaxms.core.tensor import Tensor
from jaxms.core.tensor.boundary import apply_operation
from jaxms.core.variables.initializers import initializer
from jaxms.core.variables.parameter import Parameter
from jaxms.nn._layers.base import DerivedAttribute, SimpleLayer, declare_operator
from jaxms.nn._layers.basic import ClipByNorm
from jaxms.nn._typing import (
    InitializerLike,
)
from jaxms.typing import DTypeLike
from jaxms.validation import ArgumentValidator


class Embedding(SimpleLayer):
    """A table of vectors, looked up by index.

    The row `padding_idx` is initialized to zero. `use_one_hot` is a hint: the result is the same.
    """

    expand, concat = declare_operator(ops.ExpandDims), declare_operator(ops.Concat)
    reshape = reshape_flat = declare_operator(ops.Reshape)
    get_shp, shp_flat = declare_operator(ops.Shape), (-1,)
    one_hot, array_mul = declare_operator(ops.OneHot), declare_operator(ops.MatMul)
    on_value = DerivedAttribute(lambda layer: Tensor(1.0, layer.dtype))
    off_value = DerivedAttribute(lambda layer: Tensor(0.0, layer.dtype))

    def __init__(
        self,
        vocab_size: int,
        embedding_size: int,
        use_one_hot: bool = False,
        embedding_table: InitializerLike = "normal",
        dtype: DTypeLike = dtypes.float32,
        padding_idx: int | None = None,
    ) -> None:
        super().__init__()
        validator = ArgumentValidator(self)
        self.vocab_size = validator.check_int("vocab_size", vocab_size, 1)
        self.embedding_size = validator.check_int("embedding_size", embedding_size, 1)
        self.use_one_hot = validator.check_bool("use_one_hot", use_one_hot)
        self.dtype, self.padding_idx, self.gather = dtype, padding_idx, ops.Gather()
        table = initializer(embedding_table, (vocab_size, embedding_size), dtype)
        self.embedding_table = Parameter(table, name="embedding_table")
        if padding_idx is not None:
            validator.check_number("padding_idx", padding_idx, f"[0, {vocab_size})")
            self.embedding_table[padding_idx] = 0

    def construct(self, ids: Tensor) -> Tensor:
        return self.gather(self.embedding_table, ids, 0)

    def extend_repr(self) -> str:
        return f"vocab_size={self.vocab_size}, embedding_size={self.embedding_size}"


class EmbeddingLookup(Embedding):
    """Embedding, with the L2 norm of each vector clipped to `max_norm`.

    With `sparse`, LazyAdam updates only the rows that were looked up. `target`, `slice_mode` and
    `manual_shapes` are hints.
    """

    shape, unique = declare_operator(ops.Shape), declare_operator(ops.Unique)
    gatherv2 = gather_revert = declare_operator(ops.Gather)
    embeddinglookup = declare_operator(ops.EmbeddingLookup)
    forward_unique = False

    def __init__(
        self,
        vocab_size: int,
        embedding_size: int,
        param_init: InitializerLike = "normal",
        target: str = "CPU",
        slice_mode: str = "batch_slice",
        manual_shapes: Sequence[int] | None = None,
        max_norm: float | None = None,
        sparse: bool = True,
        dtype: DTypeLike = dtypes.float32,
    ) -> None:
        super().__init__(vocab_size, embedding_size, False, param_init, dtype)
        self.max_norm, self.target, self.sparse = max_norm, target, sparse
        self.embedding_table._has_sparse_gradient = sparse  # type: ignore[attr-defined]

    def construct(self, indices: Tensor) -> Tensor:
        vectors = super().construct(indices)
        return vectors if self.max_norm is None else ClipByNorm(-1)(vectors, self.max_norm)


class MultiFieldEmbeddingLookup(EmbeddingLookup):
    """Looks up weighted vectors, and combines those of each field by "SUM", "MEAN" or "MAX".

    The inputs are [batch, features], and the result is [batch, field_size, embedding_size].
    `feature_num_list` is a hint.
    """

    OPERATOR_SUM, OPERATOR_MEAN, OPERATOR_MAX = "SUM", "MEAN", "MAX"

    def __init__(
        self,
        vocab_size: int,
        embedding_size: int,
        field_size: int,
        param_init: InitializerLike = "normal",
        target: str = "CPU",
        slice_mode: str = "batch_slice",
        feature_num_list: Sequence[int] | None = None,
        max_norm: float | None = None,
        sparse: bool = True,
        operator: str = "SUM",
        dtype: DTypeLike = dtypes.float32,
    ) -> None:
        placement = (target, slice_mode, feature_num_list)
        super().__init__(
            vocab_size, embedding_size, param_init, *placement, max_norm, sparse, dtype
        )
        validator = ArgumentValidator(self)
        self.field_size = validator.check_int("field_size", field_size, 1)
        self.operator = validator.check_choice("operator", operator, ("SUM", "MEAN", "MAX"))

    def construct(self, input_indices: Tensor, input_values: Tensor, field_ids: Tensor) -> Tensor:  # type: ignore[override]
        vectors, options = (
            super().construct(input_indices),
            (self.field_size, self.operator.lower()),
        )
        return apply_operation(F.merge_fields, vectors, input_values, field_ids, *options)


class OneHot(SimpleLayer):
    """`on_value` at each index along a new axis of size `depth`, and `off_value` elsewhere."""

    def __init__(
        self,
        axis: int = -1,
        depth: int = 1,
        on_value: float = 1.0,
        off_value: float = 0.0,
        dtype: DTypeLike = dtypes.float32,
    ) -> None:
        super().__init__()
        self.onehot = ops.OneHot(axis)
        self.depth = ArgumentValidator(self).check_int("depth", depth, 0)
        self.on_value, self.off_value, self.dtype = on_value, off_value, dtype

    def construct(self, indices: Tensor) -> Tensor:
        return self.onehot(indices, self.depth, self.on_value, self.off_value).to(self.dtype)
