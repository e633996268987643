"""Tables of vectors, and the embedding of positions."""

from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxms import validation
from jaxms.functional._operation import Operand, operation
from jaxms.functional._promotion import to_accumulation_dtype

__all__ = ["embedding", "embedding_lookup", "embedding_renorm", "merge_fields", "rotary_embedding"]


def _check_indices(weight: Array, indices: Array, *_: Any, **__: Any) -> None:
    validation.check_index_range("Embedding", "input", indices, 0, len(weight))


def _check_table(weight: Array, indices: Array) -> None:
    validation.check_rank(2, weight=weight)
    validation.check_integer_dtype(indices=indices)


@operation("Embedding", eager_check=_check_indices)
def embedding(
    weight: Array,
    indices: Array,
    padding_index: int | None = None,
    scale_grad_by_freq: bool = False,
) -> Array:
    """Look up rows of a table.

    Args:
        weight: The table, [rows, size].
        indices: Integers in [0, rows), of any shape.
        padding_index: A row that receives no gradient. It may be negative.
        scale_grad_by_freq: Divide each row's gradient by its number of occurrences in `indices`.

    Returns:
        An array of shape [*indices.shape, size].

    Example:
        >>> F.embedding(jnp.array([[1.0], [2.0]]), jnp.array([1, 1, 0])).tolist()
        [[2.0], [2.0], [1.0]]
    """
    _check_table(weight, indices)
    vectors = jnp.take(weight, indices, 0)
    constants = lax.stop_gradient(vectors)
    if scale_grad_by_freq:
        counts = jnp.bincount(indices.ravel(), length=len(weight))[indices][..., None]
        vectors = constants + ((vectors - constants) / counts).astype(weight.dtype)
    if padding_index is None:
        return vectors
    padding_index = validation.normalize_axis(padding_index, len(weight), "padding_idx")
    return jnp.where((indices == padding_index)[..., None], constants, vectors)


@operation("Embedding", eager_check=_check_indices, autocast=False)
def embedding_renorm(
    weight: Array, indices: Array, max_norm: float, norm_type: float = 2.0
) -> Array:
    """Return the table with the rows at `indices` scaled to a norm of at most `max_norm`.

    The gradient passes through unchanged.

    Example:
        >>> F.embedding_renorm(jnp.array([[3.0, 4.0], [6.0, 8.0]]), jnp.array([1]), 1.0)
        Array([[3. , 4. ],
               [0.6, 0.8]], dtype=float32)
    """
    _check_table(weight, indices)
    constants = lax.stop_gradient(weight)
    rows = to_accumulation_dtype(constants[indices])
    norms = jnp.linalg.norm(rows, norm_type, axis=-1, keepdims=True)
    rows = jnp.where(norms > max_norm, rows * (max_norm / (norms + 1e-7)), rows)
    return constants.at[indices].set(rows.astype(weight.dtype)) + (weight - constants)


@operation("EmbeddingLookup")
def embedding_lookup(table: Array, indices: Array, offset: Operand = 0) -> Array:
    """Look up the rows `indices` − `offset` of a slice of a table. Rows outside it are zeros.

    Example:
        >>> F.embedding_lookup(jnp.array([[1.0], [2.0]]), jnp.array([3, 5, 6]), 4).tolist()
        [[0.0], [2.0], [0.0]]
    """
    validation.check_min_rank(1, table=table)
    validation.check_integer_dtype(indices=indices)
    rows = table.at[indices - offset]
    return rows.get(mode="fill", fill_value=0, wrap_negative_indices=False)


def _check_fields(
    vectors: Array, weights: Array, field_ids: Array, field_count: int, *_: Any, **__: Any
) -> None:
    validation.check_index_range(
        "MultiFieldEmbeddingLookup", "field_ids", field_ids, 0, field_count
    )


@operation("MultiFieldEmbeddingLookup", eager_check=_check_fields)
def merge_fields(
    vectors: Array, weights: Array, field_ids: Array, field_count: int, mode: str = "sum"
) -> Array:
    """Combine the weighted vectors of each field of each sample.

    Args:
        vectors: [batch, features, size].
        weights: The factor of each vector, [batch, features]. A vector of weight 0 is absent.
        field_ids: The field of each vector, [batch, features].
        field_count: The number of fields.
        mode: "sum", "max", or "mean", which divides by the sum of the absolute weights.

    Returns:
        An array of shape [batch, field_count, size]. An empty field has zeros.

    Example:
        >>> vectors = jnp.array([[[1.0], [3.0]]])
        >>> F.merge_fields(vectors, jnp.ones((1, 2)), jnp.array([[1, 1]]), 2, "mean").tolist()
        [[[0.0], [2.0]]]
    """
    validation.check_rank(3, vectors=vectors)
    validation.check_shape(vectors.shape[:2], weights=weights, field_ids=field_ids)
    validation.check_one_of(("sum", "mean", "max"), mode=mode)

    def merge_sample(vectors: Array, weights: Array, ids: Array) -> Array:
        totals = jax.ops.segment_sum(jnp.abs(weights), ids, field_count)
        if mode == "max":
            candidates = jnp.where(weights == 0, -jnp.inf, vectors * weights)
            return jnp.where(totals == 0, 0, jax.ops.segment_max(candidates, ids, field_count))
        sums = jax.ops.segment_sum(vectors * weights, ids, field_count)
        return sums if mode == "sum" else sums / jnp.where(totals == 0, jnp.inf, totals)

    return jax.vmap(merge_sample)(vectors, weights[..., None], field_ids)


@operation("RotaryPositionEmbedding")
def rotary_embedding(x: Array, cos: Array, sin: Array, interleaved: bool = False) -> Array:
    """Rotate pairs of features: (a, b) becomes (a, b)·cos + (−b, a)·sin (Su et al., 2021).

    A pair is an element of each half of the last axis or, if `interleaved`, two neighbours. `cos`
    and `sin` broadcast to `x`.

    Example:
        >>> F.rotary_embedding(jnp.array([1.0, 2.0]), jnp.zeros(2), jnp.ones(2))
        Array([-2.,  1.], dtype=float32)
    """
    validation.check_float_dtype(x=x)
    validation.check_broadcastable(x.shape, cos.shape, sin.shape)
    if not x.ndim or x.shape[-1] % 2:
        raise ValueError(f"the last axis of 'x' must have an even size, but got shape {x.shape}.")
    features = to_accumulation_dtype(x)
    if interleaved:
        rotated = jnp.stack([-features[..., 1::2], features[..., ::2]], -1).reshape(x.shape)
    else:
        first, second = jnp.split(features, 2, -1)
        rotated = jnp.concatenate([-second, first], -1)
    return (features * cos + rotated * sin).astype(x.dtype)
