"""Metrics of language models, translations and embeddings."""

import collections
import math
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
import numpy.typing as npt

from jaxms.train._metrics.basic import AccumulatingMetric, MetricValue, rearrange_inputs
from jaxms.typing import TensorData
from jaxms.validation import ArgumentValidator

_MIN_PROBABILITY = 1e-10


class Perplexity(AccumulatingMetric):
    """exp of the mean negative log-probability of the labels other than `ignore_label`."""

    def __init__(self, ignore_label: int | None = None) -> None:
        super().__init__()
        if ignore_label is not None:
            ArgumentValidator(self).check_int("ignore_label", ignore_label)
        self.ignore_label = ignore_label

    def _compute_statistics(self, probabilities: np.ndarray, labels: np.ndarray) -> npt.ArrayLike:
        rows, labels = probabilities.reshape(-1, probabilities.shape[-1]), labels.reshape(-1)
        if len(rows) != len(labels):
            expected = f"one for each of the {len(rows)} rows of probabilities"
            raise ArgumentValidator(self).make_error(RuntimeError, "labels", expected, len(labels))
        is_counted = labels != self.ignore_label
        rows = rows[is_counted]
        selected = rows[np.arange(len(rows)), self._to_class_indices(rows, labels[is_counted])]
        return -np.log(np.maximum(selected, _MIN_PROBABILITY)).sum(), len(selected)

    def eval(self) -> MetricValue:
        return math.exp(super().eval())


class BleuScore(AccumulatingMetric):
    """The corpus BLEU (Papineni et al., 2002). `smooth` adds one to each count of n-grams.

    `update` takes a list of candidates, each a list of tokens, and a list of references for each.
    """

    def __init__(self, n_gram: int = 4, smooth: bool = False) -> None:
        super().__init__()
        validator = ArgumentValidator(self)
        self.n_gram = validator.check_int("n_gram", n_gram)
        validator.check_number("n_gram", n_gram, "[1, 4]")
        self.smooth = validator.check_bool("smooth", smooth)

    def _convert_input(self, value: Any) -> Any:
        return value

    def _compute_statistics(self, candidates: Sequence[Any], references: Sequence[Any]) -> Any:
        """Return (matches, total) for each n, and then the reference and candidate lengths."""
        if len(candidates) != len(references):
            expected = f"one list for each of the {len(candidates)} candidates"
            raise ArgumentValidator(self).make_error(
                ValueError, "reference_corpus", expected, len(references)
            )
        totals = np.zeros((self.n_gram + 1, 2))
        for candidate, options in zip(candidates, references, strict=True):
            for n in range(1, self.n_gram + 1):
                counts, limits = _count_ngrams(candidate, n), _count_ngrams((), n)
                for reference in options:
                    limits |= _count_ngrams(reference, n)
                totals[n - 1] += (counts & limits).total(), counts.total()
            lengths = np.array(list(map(len, options)))
            totals[-1] += lengths[np.abs(lengths - len(candidate)).argmin()], len(candidate)
        return totals

    def eval(self) -> MetricValue:
        counts, (reference_length, candidate_length) = (
            self._get_totals()[:-1],
            self._get_totals()[-1],
        )
        if not counts[:, 0].all():
            return 0.0
        matches, totals = (counts + self.smooth).T
        log_brevity = min(0, 1 - reference_length / candidate_length)
        return math.exp(log_brevity + np.log(matches / totals).mean())


def _count_ngrams(tokens: Sequence[Hashable], n: int) -> collections.Counter[Hashable]:
    return collections.Counter(tuple(tokens[i : i + n]) for i in range(len(tokens) - n + 1))


class CosineSimilarity(AccumulatingMetric):
    """The "cosine" or "dot" similarity of each pair of rows of the last batch.

    `reduction` may take the "sum" or "mean" of each row's similarities.
    """

    def __init__(
        self, similarity: str = "cosine", reduction: str = "none", zero_diagonal: bool = True
    ) -> None:
        super().__init__()
        validator = ArgumentValidator(self)
        self.similarity = validator.check_choice("similarity", similarity, ("dot", "cosine"))
        self.reduction = validator.check_choice("reduction", reduction, ("none", "sum", "mean"))
        self.zero_diagonal = validator.check_bool("zero_diagonal", zero_diagonal)

    @rearrange_inputs
    def update(self, inputs: TensorData) -> None:
        rows = self._convert_input(inputs)
        if self.similarity == "cosine":
            rows = rows / np.linalg.norm(rows, axis=1, keepdims=True)
        self._totals = rows @ rows.T
        if self.zero_diagonal:
            np.fill_diagonal(self._totals, 0)

    def eval(self) -> MetricValue:
        matrix = self._get_totals()
        return matrix if self.reduction == "none" else getattr(matrix, self.reduction)(-1)
