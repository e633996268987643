"""Embedding tables, position embeddings and the routing of tokens."""

from collections.abc import Sequence

from jaxms import functional as F
from jaxms.core.tensor import Tensor
from jaxms.core.tensor.boundary import apply_operation
from jaxms.ops._primitive import Primitive
from jaxms.ops._ranks import check_rank
from jaxms.validation import ArgumentValidator

__all__ = [
    "EmbeddingLookup", "embedding", "moe_token_permute", "moe_token_unpermute",
    "rotary_position_embedding",
]  # fmt: skip


def embedding(
    input: Tensor,
    weight: Tensor,
    padding_idx: int | None = None,
    max_norm: float | None = None,
    norm_type: float = 2.0,
    scale_grad_by_freq: bool = False,
) -> Tensor:
    """Look up rows of `weight`. Those whose norm exceeds `max_norm` are first scaled in place."""
    if max_norm is not None:
        table = apply_operation(F.embedding_renorm, weight, input, max_norm, norm_type)
        weight = weight._overwrite(table) if isinstance(weight, Tensor) else table
    return apply_operation(F.embedding, weight, input, padding_idx, scale_grad_by_freq)


def rotary_position_embedding(x: Tensor, cos: Tensor, sin: Tensor, mode: int = 0) -> Tensor:
    """Rotate pairs of features: from the two halves in `mode` 0, and neighbours in `mode` 1."""
    validator = ArgumentValidator("rotary_position_embedding")
    validator.check_number("mode", validator.check_int("mode", mode), "[0, 1]")
    return apply_operation(F.rotary_embedding, x, cos, sin, mode == 1)


def moe_token_permute(
    tokens: Tensor, indices: Tensor, num_out_tokens: int | None = None, padded_mode: bool = False
) -> tuple[Tensor, Tensor]:
    """Copy each token to its experts `indices`, [tokens, k], and sort the copies by expert.

    Returns the first `num_out_tokens` copies, by default all, and the row of each copy.
    """
    validator = ArgumentValidator("moe_token_permute")
    validator.check_equal("padded_mode", padded_mode, False)
    check_rank("moe_token_permute", "tokens", tokens, 2)
    check_rank("moe_token_permute", "indices", indices, 1, 2)
    validator.check_equal("indices.shape[0]", len(indices), len(tokens))
    order = apply_operation(F.sort, indices.reshape(-1))[1]
    sources = order[: num_out_tokens or None] // (indices.shape[1] if indices.ndim == 2 else 1)
    return apply_operation(F.gather, tokens, sources), apply_operation(F.sort, order)[1].int()


def moe_token_unpermute(
    permuted_tokens: Tensor,
    sorted_indices: Tensor,
    probs: Tensor | None = None,
    padded_mode: bool = False,
    restore_shape: Sequence[int] | None = None,
) -> Tensor:
    """Undo `moe_token_permute`, and sum each token's copies with the weights `probs`, [tokens, k].

    A dropped copy counts as zeros. `restore_shape` has no effect without `padded_mode`.
    """
    ArgumentValidator("moe_token_unpermute").check_equal("padded_mode", padded_mode, False)
    copies = apply_operation(F.embedding_lookup, permuted_tokens, sorted_indices)
    if probs is None:
        return copies
    weighted = copies.reshape(*probs.shape, copies.shape[-1]) * probs.float().expand_dims(-1)
    return weighted.sum(1).to(copies.dtype)


class EmbeddingLookup(Primitive):
    """The rows `input_indices` − `offset` of a slice of a table. Rows outside it are zeros."""

    def __call__(self, input_params: Tensor, input_indices: Tensor, offset: int | Tensor) -> Tensor:
        return apply_operation(F.embedding_lookup, input_params, input_indices, offset)
