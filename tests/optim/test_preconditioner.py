"""THOR's layer detection, and its updates against explicit float64 Kronecker products."""

import flax.linen as linen
import jax
import jax.numpy as jnp
import numpy as np
import pytest
import scipy.linalg
from jax import lax

from jaxms import functional as F
from jaxms import optim
from jaxms.functional._kernels import dispatch
from jaxms_optim import _orthogonalization
from tests.helpers import random_normal
from tests.optim.helpers import (
    assert_close,
    compute_first_update,
    extract_patches,
    keep_diagonal_blocks,
)

pytestmark = pytest.mark.numerical

DAMPING = 0.15


def solve_kronecker_system(rows, cotangents, has_bias, block_sizes=(128, 128), one_hot=False):
    """Return (A ⊗ G)⁻¹·vec ∇ for one group, [inputs (+ bias), outputs], and its squared A-norm."""
    rows, cotangents = np.float64(rows), np.float64(cotangents)
    (row_count, input_size), mean = rows.shape, rows.mean(0) * (not one_hot)
    covariance = keep_diagonal_blocks(
        rows.T @ rows / row_count - np.outer(mean, mean), block_sizes[0]
    )
    input_damping = max(DAMPING * np.trace(covariance) / input_size, one_hot / row_count)
    a = covariance + input_damping * np.eye(input_size) + np.outer(mean, mean)
    if has_bias:
        a = np.block([[a, mean[:, None]], [mean, 1]])
        rows = np.c_[rows, np.ones(row_count)]
    g = keep_diagonal_blocks(cotangents.T @ cotangents, block_sizes[1])
    g = g / np.trace(g) * len(g) + 3 * DAMPING * np.eye(len(g))
    update = np.linalg.solve(np.kron(a, g), (rows.T @ cotangents).ravel()).reshape(len(a), len(g))
    return update, np.trace(update.T @ a @ update)


def compute_normalized_update(rows, cotangents, has_bias=False, **options):
    update, squared_norm = solve_kronecker_system(rows, cotangents, has_bias, **options)
    return update / np.sqrt(squared_norm / update.shape[1])


# In these tests the loss is Σ d·y, so that the cotangent of the layer's output is the given d.


@pytest.mark.parametrize(
    ("layer", "shape", "to_matrix"),
    [
        (lambda w, b, x: x @ w + b, (6, 4), lambda w: w),
        (lambda w, b, x: F.dense(x, w, b), (4, 6), lambda w: w.T),
        (lambda w, b, x: b + jnp.einsum("oi,bti->bto", w, x), (4, 6), lambda w: w.T),
        (
            lambda w, b, x: (w @ x.reshape(-1, 6).T + b[:, None]).T.reshape(5, 3, 4),
            (4, 6),
            lambda w: w.T,
        ),
        (
            lambda w, b, x: x @ w.transpose(1, 2, 0).reshape(6, 4) + b,
            (4, 2, 3),
            lambda w: w.reshape(4, 6).T,
        ),
    ],
)
def test_dense_update_matches_the_kronecker_solution(layer, shape, to_matrix):
    x, d = random_normal(5, 3, 6) + 1, random_normal(5, 3, 4)
    (w, b), state = compute_first_update(
        lambda p, x: (layer(*p, x) * d).sum(), (random_normal(*shape), random_normal(4)), x
    )
    rows, cotangents = x.reshape(-1, 6), d.reshape(-1, 4)
    assert_close(
        np.r_[to_matrix(w), b[None]], compute_normalized_update(rows, cotangents, has_bias=True)
    )
    factors = state.curvature.layers[0].factors
    assert_close(factors.inputs[0, 0], rows.T @ rows / 15)
    assert_close(factors.outputs[0, 0], cotangents.T @ cotangents * 15)


@pytest.mark.parametrize(("split_dim", "block_sizes"), [(128, (7, 4)), (3, (3, 2)), (1, (1, 1))])
def test_block_diagonal_factors_without_a_bias(split_dim, block_sizes):
    x, d = random_normal(9, 7) + 1, random_normal(9, 4)
    step, _ = compute_first_update(
        lambda w, x: (x @ w * d).sum(), random_normal(7, 4), x, split_dim=split_dim
    )
    assert_close(step, compute_normalized_update(x, d, block_sizes=block_sizes))


def compute_orthogonalized_update(rows, cotangents, has_bias):
    """Whiten with symmetric roots, map the singular values by `map_singular_values`, unwhiten."""
    rows, cotangents = np.float64(rows), np.float64(cotangents)
    mean, covariance, g = rows.mean(0), np.cov(rows.T, bias=True), cotangents.T @ cotangents
    a = covariance + DAMPING * np.diag(covariance).mean() * np.eye(len(mean))
    a, rows = (a, rows - mean) if has_bias else (a + np.outer(mean, mean), rows)
    g = g / np.diag(g).mean() + 3 * DAMPING * np.eye(len(g))
    a_root, g_root = (np.linalg.inv(scipy.linalg.sqrtm(factor)) for factor in (a, g))
    left, values, right = np.linalg.svd(a_root @ rows.T @ cotangents @ g_root, full_matrices=False)
    gram_norm = np.linalg.norm(values**2)
    shifted = np.sqrt(values**2 + _orthogonalization.RELATIVE_SHIFT * gram_norm)
    values = values / shifted * map_singular_values(shifted / gram_norm**0.5)
    weight, offset = a_root @ left * values @ right @ g_root, has_bias * cotangents.sum(0) @ g_root
    offset = offset @ g_root / np.sqrt(offset @ offset + gram_norm)
    rms = np.sqrt((np.trace(weight.T @ a @ weight) + offset @ offset) / len(g))
    return weight / rms, (offset - mean @ weight) / rms


def map_singular_values(x):
    for a, b, c in _orthogonalization._COEFFICIENTS:
        x = a * x + b * x**3 + c * x**5
    return x


def test_newton_schulz_steps_map_two_decades_to_near_one():
    assert np.abs(map_singular_values(np.geomspace(0.01, 1.02, 9999)) - 1).max() < 0.29


@pytest.mark.parametrize(
    ("shape", "has_bias", "scale"),
    [
        ((4, 6), True, 1e-12),
        pytest.param((6, 4), True, 1.0, marks=pytest.mark.slow),
        pytest.param((4, 6), False, 1.0, marks=pytest.mark.slow),
        pytest.param((6, 4), False, 1e12, marks=pytest.mark.slow),
    ],
)
def test_orthogonalized_update_matches_the_svd_of_the_whitened_gradient(shape, has_bias, scale):
    x, d = random_normal(15, shape[0]) + 1, random_normal(15, shape[1], seed=1)
    (w, b), _ = compute_first_update(
        lambda p, x: ((x @ p[0] + p[1] if has_bias else x @ p[0]) * d).sum() * scale,
        (random_normal(*shape), random_normal(shape[1])),
        x,
        orthogonalize=True,
    )
    expected_w, expected_b = compute_orthogonalized_update(x, d, has_bias)
    assert_close(w, expected_w)
    assert_close(b, expected_b * has_bias)


def test_shared_weight_uses_the_rows_of_all_uses():
    x, d = random_normal(8, 3), random_normal(8, 2)
    step, _ = compute_first_update(
        lambda w, x: (x[:3] @ w * d[:3]).sum() + (w.T @ x[3:].T * d[3:].T).sum(),
        random_normal(3, 2),
        x,
    )
    assert_close(step, compute_normalized_update(x, d))


@pytest.mark.parametrize(
    ("image", "kernel", "stride", "padding", "dilation", "groups"),
    [
        ((5, 6), (3, 2), (1, 1), ((0, 0), (0, 0)), (1, 1), 1),
        ((6, 5), (2, 3), (2, 1), ((1, 0), (2, 1)), (1, 2), 1),
        ((5, 5), (2, 2), (1, 2), ((1, 1), (0, 1)), (2, 1), 2),
        ((9,), (3,), (2,), ((2, 0),), (2,), 1),
    ],
)
@pytest.mark.sampled(2)
def test_convolution_update_matches_the_kronecker_solution(
    image, kernel, stride, padding, dilation, groups
):
    x, w = random_normal(3, 4, *image) + 0.5, random_normal(4, 4 // groups, *kernel)

    def layer(params, x):
        if len(image) == 2:
            y = F.conv2d(x, params[0], stride, sum(padding, ()), dilation, groups)
        else:
            y = lax.conv_general_dilated(x, params[0], stride, padding, rhs_dilation=dilation)
        return F.bias_add(y, params[1])

    params = (w, random_normal(4))
    d = random_normal(*jax.eval_shape(layer, params, x).shape, seed=1)
    (dw, db), _ = compute_first_update(lambda p, x: (layer(p, x) * d).sum(), params, x)
    cotangents = np.split(np.moveaxis(d, 1, -1).reshape(-1, 4), groups, 1)
    rows = [
        extract_patches(part, kernel, stride, padding, dilation) for part in np.split(x, groups, 1)
    ]
    steps, squares = zip(
        *map(solve_kronecker_system, rows, cotangents, [True] * groups), strict=True
    )
    assert_close(np.c_[dw.reshape(4, -1), db], np.hstack(steps).T / np.sqrt(sum(squares) / 4))


@pytest.mark.parametrize("lookup", [lambda w, i: w[i], F.gather, lambda w, i: jnp.take(w, i, 0)])
def test_embedding_update_matches_the_kronecker_solution(lookup):
    ids, d = np.array([[0, 2, 2], [4, 2, 0]], np.int32), random_normal(2, 3, 4)
    step, _ = compute_first_update(
        lambda w, ids: (lookup(w, ids) * d).sum(), random_normal(5, 4), ids
    )
    assert_close(
        step,
        compute_normalized_update(
            np.eye(5)[ids.ravel()], d.reshape(6, 4), block_sizes=(1, 4), one_hot=True
        ),
    )


def test_cotangents_are_backpropagated_through_later_layers():
    x, y, w1, w2 = (
        random_normal(12, 3),
        random_normal(12, 2),
        random_normal(3, 4),
        random_normal(4, 2),
    )
    (step1, step2), _ = compute_first_update(
        lambda p, x: ((F.tanh(x @ p[0]) @ p[1] - y) ** 2).mean(), (w1, w2), x
    )
    hidden = np.tanh(np.float64(x) @ w1)
    d2 = hidden @ w2 - y
    assert_close(step2, compute_normalized_update(hidden, d2))
    assert_close(step1, compute_normalized_update(x, d2 @ w2.T * (1 - hidden**2)))


def test_max_step_limits_the_update_rms():
    x = random_normal(8, 3) * 1e-4
    step, _ = compute_first_update(
        lambda w, x: (x @ w * random_normal(8, 2)).sum(), random_normal(3, 2), x, max_step=0.5
    )
    assert np.sqrt(np.mean(step**2)) == pytest.approx(0.5, 1e-4)


@pytest.mark.quick_compilation
def test_every_parameter_has_a_treatment_and_a_descent_direction():
    def loss_fn(p, ids):
        x = F.layer_norm(p["table"][ids], p["gamma"], p["beta"], -1, -1)[0]
        x = jnp.tanh(jnp.tanh(x @ p["twice"] + p["bias"]) @ p["twice"])
        x, _ = lax.scan(lambda h, w: (jnp.tanh(h @ w), None), x, p["scanned"])
        return F.cross_entropy(x @ p["table"].T, ids)

    shapes = {
        "table": (6, 4),
        "gamma": (4,),
        "beta": (4,),
        "twice": (4, 4),
        "bias": (4,),
        "scanned": (2, 4, 4),
    }
    params, ids = (
        {name: random_normal(*shape) for name, shape in shapes.items()},
        np.arange(6, dtype=np.int32),
    )
    assert optim.thor_treatments(loss_fn, jax.device_put(params), ids) == {
        "beta": "element-wise",
        "bias": "bias of twice",
        "gamma": "element-wise",
        "scanned": "dense 4→4, stack of 2",
        "table": "dense 4→6, tied to a use of another kind",
        "twice": "dense 4→4, used 2 times",
    }
    gradients = jax.grad(loss_fn)(params, ids)
    steps, _ = compute_first_update(loss_fn, params, ids)
    assert all(np.vdot(steps[name], gradients[name]) > 0 for name in params)


def test_cpu_kernels_do_not_hide_layers():
    def get_treatments():
        return optim.thor_treatments(
            lambda w, x: F.conv2d(x, w).sum(), random_normal(2, 1, 3, 3), random_normal(2, 1, 8, 8)
        )

    with dispatch.use_reference_implementations():
        assert get_treatments() == {"": "convolution 9→2"}
    assert get_treatments() == {"": "convolution 9→2"}


def test_linen_layers_are_detected():
    class Model(linen.Module):
        @linen.compact
        def __call__(self, ids):
            x = linen.Conv(4, (3,))(linen.Embed(7, 4)(ids))
            return linen.remat(linen.Dense)(2)(linen.MultiHeadAttention(2)(x))

    ids = np.zeros((2, 5), np.int32)
    params = jax.eval_shape(Model().init, jax.random.key(0), ids)
    treatments = optim.thor_treatments(lambda p, ids: Model().apply(p, ids).sum(), params, ids)
    assert len(treatments) == 13 and "element-wise" not in treatments.values()
    assert treatments["params.Conv_0.kernel"] == "convolution 12→4"


def test_large_vocabulary_has_a_diagonal_factor():
    def loss_fn(p, ids):
        return F.cross_entropy(p[0][ids] @ p[1], ids)

    params = [jax.ShapeDtypeStruct(shape, np.float32) for shape in ((50_000, 32), (32, 50_000))]
    state = jax.eval_shape(optim.thor(loss_fn, np.zeros(8, np.int32)).init, params)
    assert sum(leaf.size for leaf in jax.tree.leaves(state)) < 1.2 * sum(p.size for p in params)
