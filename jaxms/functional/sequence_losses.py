"""Losses that sum over the alignments of a label sequence with a longer input sequence."""

from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxms import validation
from jaxms.functional._operation import operation
from jaxms.functional._promotion import to_accumulation_dtype

__all__ = ["ctc_loss", "ctc_loss_padded", "rnnt_loss"]

# The log-probability of an impossible path. It is finite, because −inf gives NaN gradients.
_LOG_ZERO = -1e30


def _restore_infinity(log_probs: Array) -> Array:
    return jnp.where(log_probs < _LOG_ZERO / 2, -jnp.inf, log_probs)


def _shift_right(x: Array, distance: int, fill: float) -> Array:
    return jnp.pad(x, ((0, 0), (distance, 0)), constant_values=fill)[:, :-distance]


def _add_log_probs(*terms: Array) -> Array:
    maximum = lax.stop_gradient(jnp.stack(terms).max(0))
    return maximum + jnp.log(sum(jnp.exp(term - maximum) for term in terms))


def _run_ctc_recursion(
    log_probs: Array,
    labels: Array,
    step_counts: Array,
    label_counts: Array,
    blank: int,
    merge_repeated: bool = True,
) -> tuple[Array, Array]:
    """Return the loss of each sample, and the forward variables [steps, batch, 2·labels + 1]."""
    batch_size, state_count = len(labels), 2 * labels.shape[1] + 1
    states = jnp.arange(state_count)
    final_states = 2 * label_counts[:, None]
    symbols = jnp.full((batch_size, state_count), blank, labels.dtype).at[:, 1::2].set(labels)
    symbols = jnp.where(states <= final_states, symbols, blank)
    is_label = states % 2 == 1
    can_stay = ~is_label | merge_repeated
    can_skip = is_label & ((symbols != _shift_right(symbols, 2, -1)) | (not merge_repeated))
    emissions = jnp.take_along_axis(log_probs, symbols[None], 2).clip(_LOG_ZERO)

    def advance(alpha: Array, inputs: tuple[Array, Array]) -> tuple[Array, Array]:
        step, emission = inputs
        arrivals = _add_log_probs(
            jnp.where(can_stay, alpha, _LOG_ZERO),
            _shift_right(alpha, 1, _LOG_ZERO),
            jnp.where(can_skip, _shift_right(alpha, 2, _LOG_ZERO), _LOG_ZERO),
        )
        is_active = (step < step_counts)[:, None] & (states <= final_states)
        new_alpha = jnp.where(is_active, (arrivals + emission).clip(_LOG_ZERO), _LOG_ZERO)
        return jnp.where(is_active, new_alpha, alpha), new_alpha

    initial = jnp.full_like(emissions, _LOG_ZERO, shape=symbols.shape).at[:, 0].set(0)
    alpha, history = lax.scan(advance, initial, (jnp.arange(len(log_probs)), emissions))
    is_final = (states == final_states) | (states == final_states - 1)
    total = jax.nn.logsumexp(jnp.where(is_final, alpha, _LOG_ZERO), 1)
    return -_restore_infinity(total), _restore_infinity(history)


@operation("CTCLoss")
def ctc_loss(
    x: Array,
    labels_indices: Array,
    labels_values: Array,
    sequence_length: Array,
    skip_too_long: bool = False,
    collapse_labels: bool = False,
    merge_repeated: bool = True,
) -> Array:
    """Compute the connectionist temporal classification loss (Graves et al., 2006).

    Args:
        x: The logits, [steps, batch, classes]. The last class is the blank.
        labels_indices: The (sample, position) of each label, [L, 2].
        labels_values: The class of each label, [L]. A blank or invalid class ends its sequence.
        sequence_length: The number of valid steps of each sample, [batch].
        skip_too_long: A sample with more labels than steps has a loss of 0 instead of infinity.
        collapse_labels: Reduce each run of equal labels to one label first.
        merge_repeated: Consecutive steps of one class emit one label instead of one each.

    Returns:
        The negative log-likelihood of each sample, [batch].

    Example:
        >>> x, steps = jnp.zeros((2, 1, 2)), jnp.array([2])
        >>> F.ctc_loss(x, jnp.array([[0, 0]]), jnp.array([0]), steps)  # 3 of 4 paths: −log ¾
        Array([0.2877], dtype=float32)
    """
    validation.check_float_dtype(x=x)
    validation.check_rank(3, x=x)
    validation.check_shape((len(labels_values), 2), labels_indices=labels_indices)
    step_count, batch_size, class_count = x.shape
    width = len(labels_values) if collapse_labels else min(step_count + 1, len(labels_values))
    labels = jnp.full((batch_size, max(width, 1)), -1, jnp.int32)
    coordinates = tuple(labels_indices.astype(jnp.int32).T)
    labels = labels.at[coordinates].set(labels_values.astype(jnp.int32), mode="drop")
    is_kept = jnp.cumsum((labels < 0) | (labels >= class_count - 1), 1) == 0
    if collapse_labels:
        is_kept &= labels != _shift_right(labels, 1, -1)
        labels = jnp.take_along_axis(labels, jnp.argsort(~is_kept, 1)[:, : step_count + 1], 1)
    label_counts = is_kept.sum(1)
    log_probs = jax.nn.log_softmax(to_accumulation_dtype(x))
    loss, _ = _run_ctc_recursion(
        log_probs, labels, sequence_length, label_counts, class_count - 1, merge_repeated
    )
    is_too_long = label_counts > sequence_length
    return jnp.where(is_too_long, 0 if skip_too_long else jnp.inf, loss).astype(x.dtype)


def _check_lengths(
    log_probs: Array, labels: Array, step_counts: Array, label_counts: Array, *_: Any, **__: Any
) -> None:
    check_range = validation.check_index_range
    check_range("CTCLossV2", "input_lengths", step_counts, 0, len(log_probs) + 1)
    check_range("CTCLossV2", "target_lengths", label_counts, 0, labels.shape[1] + 1)


@operation("CTCLossV2")
def zero_label_padding(labels: Array, label_counts: Array) -> Array:
    """Return `labels`, [batch, L], with zeros after each sample's count."""
    return jnp.where(jnp.arange(labels.shape[1]) < label_counts[:, None], labels, 0)


@operation("CTCLossV2", eager_check=_check_lengths)
def ctc_loss_padded(
    log_probs: Array,
    labels: Array,
    step_counts: Array,
    label_counts: Array,
    blank: int = 0,
    zero_infinity: bool = False,
    logit_gradient: bool = False,
) -> tuple[Array, Array]:
    """Compute `ctc_loss` from log-probabilities and padded labels.

    Args:
        log_probs: [steps, batch, classes].
        labels: The classes of each sample's labels, [batch, L]. An invalid class gives NaN.
        step_counts: The number of valid steps of each sample, [batch].
        label_counts: The number of valid labels of each sample, [batch].
        blank: The blank class.
        zero_infinity: A sample without an alignment has a loss of 0 instead of infinity.
        logit_gradient: Add exp(log_probs) to the gradient, as MindSpore and PyTorch do. That is the
            gradient for logits, and the term cancels in the gradient of a preceding log-softmax.

    Returns:
        The negative log-likelihoods, [batch], and the logarithms of the forward variables,
        [batch, steps, 2·L + 1], which have no gradient.

    Example:
        >>> log_probs, one = jnp.log(jnp.full((2, 1, 2), 0.5)), jnp.array([1])
        >>> F.ctc_loss_padded(log_probs, one[None], jnp.array([2]), one)[0]  # −log ¾
        Array([0.2877], dtype=float32)
    """
    validation.check_float_dtype(log_probs=log_probs)
    validation.check_rank(3, log_probs=log_probs)
    validation.check_rank(2, labels=labels)
    validation.check_integer_dtype(
        labels=labels, step_counts=step_counts, label_counts=label_counts
    )
    step_count, batch_size, class_count = log_probs.shape
    validation.check_shape((batch_size, labels.shape[1]), labels=labels)
    validation.check_shape((batch_size,), step_counts=step_counts, label_counts=label_counts)
    if not 0 <= blank < class_count:
        raise ValueError(f"'blank' must be in [0, {class_count}), but got {blank}.")
    x = to_accumulation_dtype(log_probs)
    labels = jnp.where(labels < 0, class_count, labels.astype(jnp.int32))
    loss, log_alpha = _run_ctc_recursion(x, labels, step_counts, label_counts, blank)
    if logit_gradient:
        is_active = (jnp.arange(step_count)[:, None] < step_counts)[..., None]
        mass = jnp.exp(jnp.where(is_active, x, -jnp.inf)).sum((0, 2))
        loss += mass - lax.stop_gradient(mass)
    loss = jnp.where(jnp.isposinf(loss), 0, loss) if zero_infinity else loss
    log_alpha = lax.stop_gradient(log_alpha).swapaxes(0, 1)
    return loss.astype(log_probs.dtype), log_alpha.astype(log_probs.dtype)


@operation("RNNTLoss")
def rnnt_loss(
    logits: Array, labels: Array, step_counts: Array, label_counts: Array, blank: int = 0
) -> Array:
    """Compute the negative log-likelihood of an RNN transducer (Graves, 2012).

    Args:
        logits: [batch, steps, L + 1, classes].
        labels: The classes of each sample's labels, [batch, L].
        step_counts: The number of valid steps of each sample, [batch].
        label_counts: The number of valid labels of each sample, [batch].
        blank: The blank class.

    Returns:
        The loss of each sample, [batch].

    Example:
        >>> one = jnp.array([1])
        >>> F.rnnt_loss(jnp.zeros((1, 1, 2, 2)), one[None], one, one)  # a label, a blank: −log ¼
        Array([1.3863], dtype=float32)
    """
    validation.check_float_dtype(logits=logits)
    validation.check_rank(4, logits=logits)
    batch_size, step_count, position_count, _ = logits.shape
    validation.check_shape((batch_size, position_count - 1), labels=labels)
    validation.check_shape((batch_size,), step_counts=step_counts, label_counts=label_counts)
    log_probs = jax.nn.log_softmax(to_accumulation_dtype(logits)).swapaxes(0, 1).clip(_LOG_ZERO)
    labels = jnp.where(jnp.arange(position_count - 1) < label_counts[:, None], labels, blank)
    emissions = jnp.take_along_axis(log_probs[:, :, :-1], labels[None, :, :, None], 3)[..., 0]

    def compose(first: tuple[Array, Array], second: tuple[Array, Array]) -> tuple[Array, Array]:
        return first[0] + second[0], _add_log_probs(first[1] + second[0], second[1])

    def advance(arrivals: Array, inputs: tuple[Array, Array]) -> tuple[Array, Array]:
        emission, blank_emission = inputs
        transitions = jnp.pad(emission, ((0, 0), (1, 0)))
        alpha = lax.associative_scan(compose, (transitions, arrivals), axis=1)[1]
        departures = (alpha + blank_emission).clip(_LOG_ZERO)
        return departures, departures

    initial = jnp.full_like(log_probs, _LOG_ZERO, shape=(batch_size, position_count))
    _, history = lax.scan(advance, initial.at[:, 0].set(0), (emissions, log_probs[..., blank]))
    is_valid = (step_counts > 0) & (step_counts <= step_count)
    is_valid &= (label_counts >= 0) & (label_counts < position_count)
    total = history[step_counts - 1, jnp.arange(batch_size), label_counts]
    return jnp.where(is_valid, -_restore_infinity(total), jnp.nan).astype(logits.dtype)
