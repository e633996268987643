"""Losses, decoders and distances for sequences of labels."""

import math
from collections.abc import Sequence

import numpy as np

from jaxms import functional as F
from jaxms.core.runtime import dtypes
from jaxms.core.state.range_checks import check_traced_indices
from jaxms.core.tensor import Tensor
from jaxms.core.tensor.boundary import apply_operation, to_static_argument, to_value, wrap_if_array
from jaxms.core.transforms.autodiff import grad
from jaxms.functional.losses import REDUCTIONS
from jaxms.functional.sequence_losses import zero_label_padding
from jaxms.ops._primitive import Primitive
from jaxms.validation import ArgumentValidator, check_index_range

__all__ = [
    "CTCGreedyDecoder", "CTCLossV2", "EditDistance", "NoRepeatNGram", "RNNTLoss",
    "ctc_greedy_decoder", "ctc_loss",
]  # fmt: skip


def _to_lengths(lengths: Tensor | Sequence[int] | int) -> Tensor:
    return (lengths if isinstance(lengths, Tensor) else Tensor(lengths)).reshape(-1)


def ctc_loss(
    log_probs: Tensor,
    targets: Tensor,
    input_lengths: Tensor | Sequence[int],
    target_lengths: Tensor | Sequence[int],
    blank: int = 0,
    reduction: str = "mean",
    zero_infinity: bool = False,
) -> tuple[Tensor, Tensor]:
    """Return the reduced CTCLossV2 and its forward variables. "mean" is a mean per label."""
    reduction = ArgumentValidator("ctc_loss").check_choice("reduction", reduction, REDUCTIONS)
    operator = CTCLossV2(blank, zero_infinity=zero_infinity)
    loss, log_alpha = operator(log_probs, targets, input_lengths, target_lengths)
    if reduction == "mean":
        loss = loss / _to_lengths(target_lengths).maximum(1).to(loss.dtype)
    return apply_operation(F.reduce_loss, loss, reduction), log_alpha


def ctc_greedy_decoder(
    inputs: Tensor, sequence_length: Tensor, merge_repeated: bool = True
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """Decode the best path through scores [steps, batch, classes], whose last class is the blank.

    Returns the indices, values and shape of a sparse [batch, labels] matrix, and the negated score
    of each path, [batch, 1]. The shapes depend on the values.
    """
    classes, is_emitted, costs = map(
        wrap_if_array, apply_operation(F.ctc_best_path, inputs, sequence_length, merge_repeated)
    )
    mask = is_emitted.asnumpy()
    samples, positions = mask.nonzero()[0], (mask.cumsum(1) - 1)[mask]
    arrays = (
        np.stack([samples, positions], 1),
        classes.asnumpy()[mask],
        [len(mask), mask.sum(1).max(initial=0)],
    )
    indices, values, shape = (Tensor(array, dtypes.int64) for array in arrays)
    return indices, values, shape, costs[:, None]


class CTCLossV2(Primitive):
    """The CTC loss of each sample, and the logarithms of its forward variables.

    `log_probs` is [steps, batch, classes], and `targets` is [batch, labels].
    """

    def __init__(
        self, blank: int = 0, reduction: str = "none", zero_infinity: bool = False
    ) -> None:
        self.blank = self._validator.check_int("blank", blank)
        self.reduction = self._validator.check_choice("reduction", reduction, ("none",))
        self.zero_infinity = self._validator.check_bool("zero_infinity", zero_infinity)

    def __call__(
        self,
        log_probs: Tensor,
        targets: Tensor,
        input_lengths: Tensor | Sequence[int],
        target_lengths: Tensor | Sequence[int],
    ) -> tuple[Tensor, Tensor]:
        lengths = list(map(_to_lengths, (input_lengths, target_lengths)))
        options = (self.blank, self.zero_infinity, True)
        results = apply_operation(F.ctc_loss_padded, log_probs, targets, *lengths, *options)
        labels = to_value(apply_operation(zero_label_padding, targets, lengths[1]))
        check_traced_indices(
            check_index_range, "CTCLossV2", "targets", labels, 0, log_probs.shape[2]
        )
        return results


class CTCGreedyDecoder(Primitive):
    """`ctc_greedy_decoder` as an operator."""

    def __init__(self, merge_repeated: bool = True) -> None:
        self.merge_repeated = self._validator.check_bool("merge_repeated", merge_repeated)

    def __call__(
        self, inputs: Tensor, sequence_length: Tensor
    ) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        return ctc_greedy_decoder(inputs, sequence_length, self.merge_repeated)


class RNNTLoss(Primitive):
    """The RNN transducer loss of each sample, and its gradient for the logits `acts`."""

    def __init__(self, blank_label: int = 0) -> None:
        self.blank_label = self._validator.check_int("blank_label", blank_label, 0)

    def __call__(
        self, acts: Tensor, labels: Tensor, input_lengths: Tensor, label_lengths: Tensor
    ) -> tuple[Tensor, Tensor]:
        def compute_loss(logits: Tensor) -> Tensor:
            lengths = (input_lengths, label_lengths)
            return apply_operation(F.rnnt_loss, logits, labels, *lengths, self.blank_label)

        return compute_loss(acts), grad(compute_loss)(apply_operation(F.stop_gradient, acts))


def _pack_rows(
    indices: Tensor, values: Tensor, batch_shape: Sequence[int], width: int
) -> tuple[Tensor, Tensor]:
    """Return the rows of a sparse Tensor without their gaps, [rows, width], and their lengths."""
    strides = [math.prod(batch_shape[i + 1 :]) for i in range(len(batch_shape))]
    rows = (indices[:, :-1] * Tensor(strides, indices.dtype)).sum(1)
    coordinates = apply_operation(F.stack, [rows, indices[:, -1]], 1)
    shape = (math.prod(batch_shape), max(width, 1))
    dense, is_present = (
        apply_operation(F.tensor_scatter_nd, x.new_zeros(shape), coordinates, x)
        for x in (values, values.new_ones(values.shape, dtypes.int32))
    )
    order = apply_operation(F.sort, -is_present, 1)[1]
    return dense.gather_elements(1, order), is_present.sum(1)


class EditDistance(Primitive):
    """The Levenshtein distances between the last axes of two sparse Tensors, in float32.

    With `normalize`, each is divided by the length of the truth.
    """

    def __init__(self, normalize: bool = True) -> None:
        self.normalize = self._validator.check_bool("normalize", normalize)

    def __call__(
        self,
        hypothesis_indices: Tensor,
        hypothesis_values: Tensor,
        hypothesis_shape: Tensor,
        truth_indices: Tensor,
        truth_values: Tensor,
        truth_shape: Tensor,
    ) -> Tensor:
        shapes = to_static_argument((hypothesis_shape, truth_shape))
        if not len(shapes[0]) == len(shapes[1]) > 1:
            expected = "of the length of 'hypothesis_shape', which is at least 2"
            raise self._validator.make_error(ValueError, "truth_shape", expected, shapes[1])
        batch_shape = tuple(map(max, *shapes))[:-1]
        hypotheses = _pack_rows(hypothesis_indices, hypothesis_values, batch_shape, shapes[0][-1])
        truths = _pack_rows(truth_indices, truth_values, batch_shape, shapes[1][-1])
        distances = apply_operation(F.edit_distance, *hypotheses, *truths).float()
        if self.normalize:
            distances = apply_operation(F.select, distances == 0, 0.0, distances / truths[1])
        return distances.reshape(batch_shape)


class NoRepeatNGram(Primitive):
    """Gives the lowest finite score to each next token that would repeat an n-gram."""

    def __init__(self, ngram_size: int = 1) -> None:
        self.ngram_size = self._validator.check_int("ngram_size", ngram_size, 1)

    def __call__(self, state_seq: Tensor, log_probs: Tensor) -> Tensor:
        return apply_operation(F.block_repeated_ngrams, state_seq, log_probs, self.ngram_size)
