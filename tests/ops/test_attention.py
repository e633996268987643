"""`flash_attention_score` against a float64 formula, with each mask as MindSpore documents it."""

import numpy as np
import pytest

from jaxms import Tensor, nn, ops
from tests.helpers import random_normal

ROWS, COLUMNS = np.indices((3, 5))
HIDDEN = (ROWS + COLUMNS) % 3 == 1
LAYOUTS = {
    "BNSD": lambda x: x,
    "BSND": lambda x: x.swapaxes(1, 2),
    "BSH": lambda x: x.swapaxes(1, 2).reshape(len(x), x.shape[2], -1),
    "SBH": lambda x: x.transpose(2, 0, 1, 3).reshape(x.shape[2], len(x), -1),
}


def compute_expected(query, key, value, bias, is_visible):
    key, value = (np.float64(x).repeat(query.shape[1] // x.shape[1], 1) for x in (key, value))
    weights = np.exp(0.3 * query @ key.mT + bias) * is_visible
    return weights / weights.sum(-1, keepdims=True) @ value


@pytest.mark.parametrize(
    ("layout", "options", "is_visible"),
    [
        ("BSH", {}, True),
        ("SBH", {"attn_mask": np.uint8(HIDDEN)}, ~HIDDEN),
        ("BNSD", {"attn_mask": HIDDEN, "next_tokens": 1}, ~HIDDEN & (COLUMNS <= ROWS + 1)),
        ("BNSD", {"attn_mask": HIDDEN, "next_tokens": 1, "sparse_mode": 1}, ~HIDDEN),
        ("BSND", {"sparse_mode": 2}, COLUMNS <= ROWS),
        ("BSND", {"sparse_mode": 3}, COLUMNS <= ROWS + 2),
        (
            "BSND",
            {"sparse_mode": 4, "pre_tokens": 1, "next_tokens": 0},
            abs(COLUMNS - ROWS - 1.5) < 1,
        ),
        (
            "BSND",
            {"sparse_mode": 5, "prefix": (4, 2)},
            (COLUMNS <= ROWS + 2) | (np.reshape([4, 2], (2, 1, 1, 1)) > COLUMNS),
        ),
    ],
)
def test_flash_attention_score_matches_formula(layout, options, is_visible):
    sequences = (
        random_normal(2, 4, 3, 8),
        random_normal(2, 2, 5, 8),
        random_normal(2, 2, 5, 8, seed=1),
    )
    bias, to_layout = random_normal(1, 4, 3, 5), LAYOUTS[layout]
    options = {k: Tensor(v) if k == "attn_mask" else v for k, v in options.items()}
    inputs = (Tensor(to_layout(x)) for x in sequences)
    y = ops.flash_attention_score(
        *inputs, 4, Tensor(bias), scalar_value=0.3, input_layout=layout, **options
    )
    np.testing.assert_allclose(
        y, to_layout(compute_expected(*sequences, bias, is_visible)), atol=1e-5
    )


def test_flash_attention_score_is_causal_and_drops_weights():
    zeros, identity = ops.zeros((64, 1, 8, 8)), ops.eye(8).broadcast_to((64, 1, 8, 8))
    options = {"keep_prob": 0.5, "input_layout": "BNSD", "sparse_mode": 2}
    weights = ops.flash_attention_score(zeros, zeros, identity, 1, **options).asnumpy()
    kept = np.tri(8) * 2 / np.arange(1, 9)[:, None]
    assert (np.isclose(weights, kept) | (weights == 0)).all()
    assert abs((weights > 0).sum() / (64 * 36) - 0.5) < 0.05


@pytest.mark.parametrize(
    "options", [{"input_layout": "TND"}, {"drop_mask": Tensor([1])}, {"sparse_mode": 6}]
)
def test_unsupported_arguments_are_named(options):
    x = ops.zeros((1, 2, 4))
    with pytest.raises((ValueError, NotImplementedError), match=next(iter(options))):
        ops.flash_attention_score(x, x, x, 2, **options)


def test_multihead_attention_returns_the_weights_that_it_applied():
    layer = nn.MultiheadAttention(4, 1, 0.5, has_bias=False).set_train()
    x = random_normal(6, 4)
    y, weights = layer(*[Tensor(x)] * 3)
    value = np.float64(x) @ layer.in_proj_weight.asnumpy()[8:].T
    assert (weights == 0).any()
    np.testing.assert_allclose(
        y, weights.asnumpy() @ value @ layer.out_proj.weight.asnumpy().T, atol=1e-5
    )
