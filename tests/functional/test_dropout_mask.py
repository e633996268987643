"""The statistics of the hash behind dropout masks. Each bound is five standard deviations."""

import itertools

import jax
import numpy as np
import pytest

from jaxms import functional as F

SIDE = 512


def draw_standardized_mask(seed, keep_prob):
    mask = F.dropout(np.ones((SIDE, SIDE), "f4"), jax.random.key(seed), keep_prob)[1]
    return (np.float64(mask) - keep_prob) / np.sqrt(keep_prob * (1 - keep_prob))


@pytest.mark.parametrize(("seed", "keep_prob"), [(0, 0.5), (1, 0.9), (2, 0.1)])
def test_elements_are_independent_with_the_given_probability(seed, keep_prob):
    mask = draw_standardized_mask(seed, keep_prob)
    samples = [mask, mask * draw_standardized_mask(seed + 1, keep_prob), np.triu(mask * mask.T, 1)]
    for down, right in itertools.product((0, 1, 2, 64), (1, 2, 32, 256)):
        pairs = mask * np.roll(mask, (down, right), (0, 1))
        # Four corners of a rectangle would be dependent if a bit were row ^ column alone.
        samples += [pairs[:, :256], (pairs * np.roll(pairs, 3, 0))[:, :256]]
    assert max(abs(sample.sum()) / np.sqrt(sample.size) for sample in samples) < 5


@pytest.mark.parametrize("transpose", [np.asarray, np.transpose], ids=["rows", "columns"])
def test_no_two_rows_or_columns_are_correlated(transpose):
    mask = transpose(draw_standardized_mask(3, 0.5))
    correlations = (mask @ mask.T / np.sqrt(SIDE))[np.triu_indices(SIDE, 1)]
    # The largest of 130,816 standard normal values exceeds 5.7 once in 600 draws.
    assert abs(correlations).max() < 5.7
    assert abs(correlations.std() - 1) < 0.02
