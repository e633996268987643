"""Decoding token sequences from scores, and comparing them."""

from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxms import validation
from jaxms.functional._operation import operation

__all__ = ["block_repeated_ngrams", "ctc_best_path", "edit_distance"]


def _check_lengths(x: Array, lengths: Array, *_: Any, **__: Any) -> None:
    validation.check_index_range("CTCGreedyDecoder", "sequence_length", lengths, 0, len(x) + 1)


@operation("CTCGreedyDecoder", eager_check=_check_lengths)
def ctc_best_path(
    x: Array, lengths: Array, merge_repeated: bool = True
) -> tuple[Array, Array, Array]:
    """Find the best class of each step of scores [steps, batch, classes]. The last is the blank.

    Returns the classes, [batch, steps]; whether each step emits its class; and the negated sum of
    each sample's best scores over its first `lengths` steps, [batch].

    Example:
        >>> x = jnp.array([[[2.0, 0.0]], [[3.0, 0.0]], [[0.0, 1.0]]])
        >>> [y.tolist() for y in F.ctc_best_path(x, jnp.array([3]))]
        [[[0, 0, 1]], [[True, False, False]], [-6.0]]
    """
    validation.check_float_dtype(x=x)
    validation.check_integer_dtype(sequence_length=lengths)
    validation.check_rank(3, x=x)
    validation.check_shape(x.shape[1:2], sequence_length=lengths)
    classes, is_valid = x.argmax(2).T, jnp.arange(len(x)) < lengths[:, None]
    is_emitted = is_valid & (classes != x.shape[2] - 1)
    if merge_repeated:
        is_emitted &= jnp.diff(classes, prepend=-1) != 0
    return classes, is_emitted, -jnp.where(is_valid, x.max(2).T, 0).sum(1)


@operation("EditDistance")
def edit_distance(
    hypotheses: Array, hypothesis_lengths: Array, truths: Array, truth_lengths: Array
) -> Array:
    """Compute the Levenshtein distance between the rows of two padded arrays, as int32 [batch].

    Example:
        >>> a, b = jnp.array([[1, 2, 3]]), jnp.array([[2, 4]])
        >>> F.edit_distance(a, jnp.array([3]), b, jnp.array([2]))
        Array([2], dtype=int32)
    """
    validation.check_rank(2, hypotheses=hypotheses, truths=truths)
    validation.check_same_dtype(hypotheses=hypotheses, truths=truths)
    columns = jnp.arange(truths.shape[1] + 1, dtype=jnp.int32)

    def compute_distance(hypothesis: Array, length: Array, truth: Array, end: Array) -> Array:
        def compute_next_row(i: Array, row: Array) -> Array:
            costs = (row + 1).at[1:].min(row[:-1] + (truth != hypothesis[i]))
            return lax.cummin(costs - columns) + columns

        return lax.fori_loop(0, length, compute_next_row, columns)[end]

    return jax.vmap(compute_distance)(hypotheses, hypothesis_lengths, truths, truth_lengths)


@operation("NoRepeatNGram")
def block_repeated_ngrams(tokens: Array, log_probs: Array, ngram_size: int = 1) -> Array:
    """Give the lowest finite score to each next token that would repeat an n-gram of `tokens`.

    `tokens` is [batch, beams, length], and `log_probs` is [batch, beams, vocabulary].

    Example:
        >>> F.block_repeated_ngrams(jnp.array([[[0, 1, 0]]]), jnp.zeros((1, 1, 2)), 2) < 0
        Array([[[False,  True]]], dtype=bool)
    """
    validation.check_integer_dtype(tokens=tokens)
    validation.check_float_dtype(log_probs=log_probs)
    validation.check_rank(3, tokens=tokens, log_probs=log_probs)
    validation.check_shape((*tokens.shape[:2], log_probs.shape[2]), log_probs=log_probs)
    if not 1 <= ngram_size <= tokens.shape[2]:
        raise ValueError(f"'ngram_size' must be in [1, {tokens.shape[2]}], but got {ngram_size}.")
    ngram_count = tokens.shape[2] - ngram_size + 1
    blocked = tokens[..., ngram_size - 1 :]
    for i in range(ngram_size - 1):
        is_match = tokens[..., i : i + ngram_count] == tokens[..., ngram_count + i, None]
        blocked = jnp.where(is_match, blocked, -1)
    blocked = jnp.where(blocked < 0, log_probs.shape[2], blocked)
    lowest = jnp.finfo(log_probs.dtype).min
    return jnp.put_along_axis(log_probs, blocked, lowest, 2, inplace=False, mode="drop")
