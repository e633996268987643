"""Attention against a float64 formula: the reference, and the GPU kernels."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from jaxms import functional as F
from tests.functional.helpers import assert_relative_error_below, use_gpu_kernels
from tests.helpers import random_normal

KEY = jax.random.key(3)


def compute_expected(query, key, value, dy, bias=None, mask=None, **options):
    """y and the gradients of query, key, value and bias, derived by hand."""
    query, key, value, dy = (np.float64(x).swapaxes(1, 2) for x in (query, key, value, dy))
    group_size, keep_prob = query.shape[1] // key.shape[1], options.get("keep_prob", 1)
    key, value = (x.repeat(group_size, 1) for x in (key, value))
    scale = options.get("scale", query.shape[3] ** -0.5)
    mask = True if mask is None else mask
    scores = np.where(mask, query @ key.mT * scale, options.get("mask_value", -np.inf))
    scores += 0 if bias is None else np.float64(bias)
    if options.get("is_causal"):
        rows, columns = scores.shape[2:]
        scores = np.where(np.tri(rows, columns, columns - rows), scores, -np.inf)
    with np.errstate(invalid="ignore"):
        weights = np.exp(scores - scores.max(3, keepdims=True))
    probabilities = weights / weights.sum(3, keepdims=True)
    kept = np.float64(F.dropout(np.ones(scores.shape, "f4"), KEY, keep_prob)[1]) / keep_prob
    dprobabilities = dy @ value.mT * kept
    centered = dprobabilities - (probabilities * dprobabilities).sum(3, keepdims=True)
    dscores = np.where(mask, probabilities * centered, 0)

    def sum_groups(x):
        return x.reshape(len(x), -1, group_size, *x.shape[2:]).sum(2)

    results = (
        (probabilities * kept) @ value,
        dscores @ key * scale,
        sum_groups(dscores.mT @ query * scale),
        sum_groups((probabilities * kept).mT @ dy),
    )
    dbias = []
    if bias is not None:
        axes = tuple(np.flatnonzero(np.equal(bias.shape, 1)))
        dbias = [(probabilities * centered).sum(axes, keepdims=True)]
    return [*(x.swapaxes(1, 2) for x in results), *dbias]


def make_inputs(dtype, lengths=(70, 70), heads=(2, 2), sizes=(16, 16), batch=2):
    shapes = (
        (batch, lengths[0], heads[0], sizes[0]),
        (batch, lengths[1], heads[1], sizes[0]),
        (batch, lengths[1], heads[1], sizes[1]),
        (batch, lengths[0], heads[0], sizes[1]),
    )
    return [random_normal(*shape, seed=i, dtype=dtype) for i, shape in enumerate(shapes)]


def assert_matches_formula(query, key, value, dy, bias=None, mask=None, **options):
    @jax.jit
    def run(dy, mask, *arrays):
        attend = functools.partial(F.attention, mask=mask, dropout_key=KEY, **options)
        y, pullback = jax.vjp(attend, *arrays)
        return y, *pullback(dy)

    actual = run(dy, mask, query, key, value, *([] if bias is None else [bias]))
    expected = compute_expected(query, key, value, dy, bias, mask, **options)
    # The probabilities, the gradient of the scores and the result are each rounded once.
    assert_relative_error_below(actual, expected, max(float(jnp.finfo(query.dtype).eps), 1e-6))


def make_padding_mask(lengths, size):
    return (np.arange(size) < np.array(lengths)[:, None])[:, None, None]


RANDOM_MASK = random_normal(2, 1, 70, 70) > -1
BAND_MASK = (abs(np.subtract.outer(np.arange(200), np.arange(200))) < 20)[None, None]
CASES = {
    "plain": ({}, {}),
    "causal": ({"lengths": (150, 150)}, {"is_causal": True}),
    "causal dropout": ({"lengths": (128, 128)}, {"is_causal": True, "keep_prob": 0.7}),
    "cache and groups": (
        {"lengths": (40, 170), "heads": (4, 2), "sizes": (24, 40)},
        {"is_causal": True, "scale": 0.3},
    ),
    "padding mask": ({"lengths": (30, 150)}, {"mask": make_padding_mask([150, 9], 150)}),
    "band": (
        {"lengths": (200, 200), "sizes": (80, 80), "batch": 1},
        {"bias": np.where(BAND_MASK, random_normal(1, 1, 200, 200), np.float32(-1e4))},
    ),
    "bias per head": ({}, {"bias": random_normal(2, 2, 70, 70), "keep_prob": 0.9}),
    "mask and bias": (
        {},
        {"mask": RANDOM_MASK, "mask_value": 0.0, "bias": random_normal(1, 1, 1, 70)},
    ),
    "fully masked rows": (
        {},
        {"mask": RANDOM_MASK & (np.arange(70) % 3 > 0)[:, None], "mask_value": -3.4e38},
    ),
}


@pytest.mark.parametrize(("shapes", "options"), CASES.values(), ids=CASES)
def test_reference_matches_formula(shapes, options):
    assert_matches_formula(*make_inputs(np.float32, **shapes), **options)


@pytest.mark.parametrize(("shapes", "options"), CASES.values(), ids=CASES)
@pytest.mark.sampled(2)
def test_gpu_kernels_match_formula(shapes, options):
    with use_gpu_kernels():
        assert_matches_formula(*make_inputs(jnp.bfloat16, **shapes), **options)


@pytest.mark.slow
@settings(max_examples=12)
@given(
    st.integers(16, 200),
    st.integers(0, 100),
    st.sampled_from([(1, 1), (3, 1), (4, 2)]),
    st.sampled_from([(8, 8), (64, 64), (40, 72), (128, 128)]),
    st.sampled_from([np.float16, jnp.bfloat16]),
    st.fixed_dictionaries({"is_causal": st.booleans(), "keep_prob": st.sampled_from([1.0, 0.5])}),
    st.booleans(),
)
def test_gpu_kernels_on_random_shapes(length, cached, heads, sizes, dtype, options, has_mask):
    inputs = make_inputs(dtype, (length, length + cached), heads, sizes)
    mask = make_padding_mask([length + cached, 7], length + cached) if has_mask else None
    with use_gpu_kernels():
        assert_matches_formula(*inputs, mask=mask, **options)


def test_gradient_is_finite_when_all_scores_are_very_negative():
    """cuDNN gives NaN here: a mask, a length of 64 modulo 128, and every score below −88."""
    query, key, value, dy = make_inputs(np.float16, (64, 64))
    query[..., 0], key[..., 0] = 25, -25
    with use_gpu_kernels():
        y, pullback = jax.vjp(
            functools.partial(F.attention, mask=make_padding_mask([64, 50], 64)), query, key, value
        )
        assert all(np.isfinite(x).all() for x in (y, *pullback(dy)))


def test_row_masked_with_infinity_is_nan_as_when_unfused():
    query, key, value, _ = make_inputs(np.float16)
    mask = RANDOM_MASK & (np.arange(70) != 5)[:, None]
    with use_gpu_kernels():
        is_nan = np.isnan(F.attention(query, key, value, mask=mask))
    assert is_nan[:, 5].all() and not np.delete(is_nan, 5, 1).any()


def _compute_loss(query, key, value):
    return jnp.sin(F.attention(query, key, value, is_causal=True).astype("f4")).sum()


TRANSFORMS = {
    "vmap over one operand": lambda q, k, v: jax.vmap(
        jax.grad(_compute_loss, (0, 1)), (1, None, None)
    )(jnp.stack([q, v], 1), k, v),
    "vmap over cotangents": lambda q, k, v: jax.jacrev(lambda k: F.attention(q, k, v)[0, :2, 0, 0])(
        k
    ),
    "gradient penalty": lambda q, k, v: jax.grad(
        lambda k: jnp.square(jax.grad(_compute_loss)(q, k, v).astype("f4")).sum()
    )(k),
    "Hessian-vector product": lambda q, k, v: jax.jvp(
        lambda q: jax.grad(_compute_loss)(q, k, v), (q,), (v,)
    )[1],
    "checkpoint": lambda q, k, v: jax.grad(jax.checkpoint(_compute_loss), 2)(q, k, v),
}


@pytest.mark.parametrize("transform", TRANSFORMS.values(), ids=TRANSFORMS)
@pytest.mark.sampled(2)
def test_gpu_kernels_compose_with_transforms(transform):
    inputs = make_inputs(np.float16, (32, 32), batch=1)[:3]
    expected = jax.jit(transform)(*map(np.float32, inputs))
    with use_gpu_kernels():
        assert_relative_error_below(jax.jit(transform)(*inputs), expected, 4 * 2**-10)


@pytest.mark.parametrize(
    ("error", "message", "arguments"),
    [
        (ValueError, "heads of 'key'", {"key": (2, 5, 3, 4), "value": (2, 5, 3, 4)}),
        (ValueError, "'value' must have shape", {"value": (2, 6, 4, 4)}),
        (ValueError, "'bias' must broadcast", {"bias": (3, 5)}),
        (TypeError, "'mask' must be boolean", {"mask": (5, 5)}),
        (ValueError, "'dropout_key' is required", {"keep_prob": 0.5}),
        (ValueError, "at least 6 keys", {"query": (2, 6, 4, 4), "is_causal": True}),
    ],
)
def test_invalid_arguments_are_named(error, message, arguments):
    arguments = dict.fromkeys(("query", "key", "value"), (2, 5, 4, 4)) | arguments
    with pytest.raises(error, match=message):
        F.attention(
            **{k: np.ones(v, "f4") if type(v) is tuple else v for k, v in arguments.items()}
        )
