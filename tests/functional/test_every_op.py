"""One table of all the operations, and the checks that each of them must pass."""

import inspect
import itertools

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxms as ms
from jaxms import functional as F
from jaxms.core.tensor.boundary import apply_operation

_seeds = itertools.count()


def draw_normal(*shape):
    return np.random.default_rng(next(_seeds)).standard_normal(shape)


def draw_uniform(*shape):
    return np.random.default_rng(next(_seeds)).uniform(0.1, 0.9, shape)


class Constant:
    """An argument that is not differentiated."""

    def __init__(self, value):
        self.value = value


INDICES, IMAGE, KEY = np.int32([2, 0]), draw_normal(2, 2, 4, 3), jax.random.key(0)
BOXES = np.array([[0.2, 0.1, 4.3, 4.4], [2.5, 2.6, 8.7, 6.8]])
# Element-wise operations, which also accept scalars and propagate NaN.
ELEMENTWISE = [
    ("celu hardshrink hardtanh selu softshrink softsign tanhshrink threshold", draw_normal(2, 3)),
    ("""abs acos asin atan ceil conj cos elu erf exp expm1 fast_gelu floor gelu gelu_tanh
     hardsigmoid hardswish leaky_relu log log1p logsigmoid mish neg reciprocal relu relu6 round
     rsqrt sigmoid sign silu sin softplus sqrt square tan tanh""", draw_uniform(2, 3)),
    ("add atan2 div floor_div floor_mod fmod maximum minimum mul pow real_div sub", draw_uniform(2, 3), draw_uniform(2, 3)),
    ("fast_gelu_grad gelu_grad relu6_grad relu_grad sigmoid_grad softplus_grad tanh_grad", draw_normal(2, 3), draw_uniform(2, 3)),
    ("clamp", draw_normal(2, 3), -0.5, 0.5),
    ("cast", draw_normal(2, 3), np.float64),
]  # fmt: skip
# The first axis of each float argument is a batch axis, and may be empty.
BATCHED = [
    ("glu swiglu", draw_normal(2, 4)),
    ("rrelu gumbel_softmax channel_dropout", draw_normal(2, 3, 2), KEY),
    ("unfold channel_shuffle", IMAGE, 2),
    ("fold", draw_normal(2, 4, 2), (2, 3), 2),
    ("space_to_depth", draw_normal(2, 1, 2, 4), 2),
    ("adaptive_max_pool", IMAGE, (3, 2)),
    ("lp_pool2d", draw_uniform(2, 1, 2, 3), 3, (2, 2)),
    ("equal greater greater_equal less less_equal logical_and logical_or not_equal", draw_normal(2, 3), draw_normal(2, 3)),
    ("isfinite isinf isnan logical_not softmax log_softmax flatten squeeze tril triu reduce_sum sum reduce_prod reduce_all reduce_any sort", draw_normal(2, 3)),
    ("argmax argmin max min reduce_max reduce_min reduce_mean var cumsum l2_normalize lp_norm expand_dims unstack flip topk roll", draw_normal(2, 3), 1),
    ("softmax_grad log_softmax_grad", draw_normal(2, 3), draw_normal(2, 3)),
    ("mse_loss l1_loss soft_margin_loss", draw_normal(2, 3), draw_normal(2, 3), "none"),
    ("smooth_l1_loss binary_cross_entropy binary_cross_entropy_with_logits kl_div", draw_uniform(2, 3), draw_uniform(2, 3)),
    ("dropout_grad", draw_normal(2, 3), draw_uniform(2, 3)),
    ("batch_mat_mul matmul", draw_normal(2, 2, 3), draw_normal(2, 3, 2)),
    ("norm reduce_loss bias_add_grad", draw_normal(2, 3)),
    ("transpose pad", draw_normal(2, 3), (1, 0)),
    ("tile", draw_normal(2, 3), (1, 2)),
    ("swapaxes", draw_normal(2, 3), 0, 1),
    ("reshape", draw_normal(2, 3), (-1, 3)),
    ("repeat_interleave chunk split", draw_normal(2, 3), 2, 1),
    ("split_evenly", draw_normal(2, 4), 1, 2),
    ("pad_axes", draw_normal(2, 3), ((0, 0), (2, 1)), "constant", 2.0),
    ("gather", draw_normal(2, 3), INDICES, 1),
    ("slice", draw_normal(2, 3), (0, 1), (-1, 2)),
    ("diagonal", draw_normal(2, 3, 3), 0, 1, 2),
    ("broadcast_to", draw_normal(2, 1), (-1, 3)),
    ("max_pool2d avg_pool2d max_pool2d_indices patches", IMAGE, 2),
    ("group_norm lrn", IMAGE, 2),
    ("depth_to_space", draw_normal(2, 4, 1, 2), 2),
    ("resize", IMAGE, (3, 5), "cubic"),
    ("adaptive_avg_pool", IMAGE, (3, 2)),
    ("grid_sample", IMAGE, draw_normal(2, 2, 2, 2)),
    ("inverse", draw_normal(2, 2, 2) + 3 * np.eye(2)),
    ("bounding_box_encode iou", BOXES, BOXES + draw_uniform(2, 4)),
    ("bounding_box_decode", BOXES, draw_normal(2, 4) / 9, (99, 99)),
]  # fmt: skip
OTHERS = [
    ("cosine_embedding_loss", draw_normal(2, 3), draw_normal(2, 3), np.int32([1, -1])),
    ("multi_margin_loss", draw_normal(2, 3), INDICES, draw_uniform(3), 2),
    ("multilabel_margin_loss", draw_normal(1, 3), np.int32([[2, -1, 0]])),
    ("focal_loss", draw_normal(2, 3), INDICES[:, None], draw_uniform(3)),
    ("ctc_loss_padded", draw_normal(3, 1, 4), np.int32([[2, 1]]), np.int32([3]), np.int32([2])),
    ("ctc_best_path", draw_normal(3, 2, 4), INDICES),
    ("rnnt_loss", draw_normal(1, 3, 3, 4), np.int32([[2, 1]]), np.int32([3]), np.int32([2])),
    ("edit_distance", draw_normal(2, 3), INDICES, draw_normal(2, 3), INDICES),
    ("block_repeated_ngrams", np.int32([[[0, 1, 0]]]), draw_normal(1, 1, 3), 2),
    ("select_pooled", draw_normal(1, 3), INDICES[None], 1),
    ("max_unpool", draw_normal(1, 2), INDICES[None], (4,)),
    ("fractional_max_pool", IMAGE, Constant(draw_uniform(2, 2, 2)), (2, 2), (3, 2)),
    ("pool_between_boundaries", draw_normal(2, 3), [np.int32([0, 2, 3])], "mean", True),
    ("deformable_patches", draw_normal(1, 2, 3, 3), draw_normal(1, 12, 2, 2), 2),
    ("embedding embedding_lookup", draw_normal(3, 2), INDICES),
    ("embedding_renorm", draw_normal(3, 2), INDICES, 99.0),
    ("merge_fields", draw_normal(1, 2, 3), draw_uniform(1, 2), INDICES[None], 3, "mean"),
    ("rotary_embedding", draw_normal(2, 4), draw_normal(4), draw_normal(4)),
    ("rms_norm", draw_normal(2, 3), draw_normal(3)),
    ("pairwise_iou", BOXES),
    ("suppress_by_overlaps", draw_uniform(2, 2), draw_uniform(2)),
    ("suppress_by_class", BOXES[None, :, None], draw_uniform(1, 2, 2), 1, 3),
    ("rotated_iou", draw_uniform(1, 2, 5) * [1, 1, 3, 3, 90], draw_uniform(1, 2, 5) * [1, 1, 3, 3, 90]),
    ("mat_mul", draw_normal(2, 3), draw_normal(3, 2)),
    ("matmul_grad", draw_normal(2, 2), draw_normal(2, 3), draw_normal(3, 2)),
    ("attention", draw_normal(1, 2, 2, 3), draw_normal(1, 3, 1, 3), draw_normal(1, 3, 1, 2), draw_normal(2, 3)),
    ("attention_weights", draw_normal(1, 2, 2, 3), draw_normal(1, 3, 1, 3)),
    ("dense", draw_normal(2, 3), draw_normal(4, 3), draw_normal(4)),
    ("bias_add prelu", draw_normal(2, 3), draw_normal(3)),
    ("prelu_grad", draw_normal(2, 3), draw_normal(2, 3), draw_normal(3)),
    ("tensor_dot", draw_normal(2, 3), draw_normal(3, 2), 1),
    ("einsum", [draw_normal(2, 3), draw_normal(3)], "ab,b->a"),
    ("addn concat stack", [draw_normal(2, 3), draw_normal(2, 3)]),
    ("meshgrid", [draw_normal(2), draw_normal(3)]),
    ("select", np.eye(2, dtype=bool), draw_normal(2, 2), draw_normal(2, 2)),
    ("full", (2, 3), draw_normal()),
    ("linspace", draw_normal(), draw_normal(), 3),
    ("one_hot", INDICES, 3, draw_normal(), draw_normal()),
    ("diag_part", draw_normal(2, 2)),
    ("gather_elements", draw_normal(3, 2), 0, INDICES[None]),
    ("gather_nd", draw_normal(3, 2), INDICES[:, None]),
    ("reverse_sequence", draw_normal(2, 3), INDICES, 1),
    ("tensor_scatter_nd", draw_normal(3, 2), INDICES[:, None], draw_normal(2, 2)),
    ("tensor_scatter_elements", draw_normal(3, 2), INDICES[None], draw_normal(1, 2)),
    ("tensor_scatter_nd", draw_normal(3, 2), np.int32([[2], [0], [2]]), draw_uniform(3, 2), "mul"),
    ("scatter_slices", draw_normal(2, 3), 1, np.int32([2, 0, 2]), draw_uniform(2, 3), "div"),
    ("scatter", draw_normal(3, 2), 0, INDICES[None], draw_normal(2, 2), "max"),
    ("add_at_indices", draw_normal(3, 2), [INDICES], draw_normal(2)),
    ("masked_scatter", draw_normal(2, 2), np.eye(2, dtype=bool), draw_normal(3)),
    ("slice_scatter", draw_normal(3, 2), draw_normal(2, 2), 0, 1),
    ("segment_reduce segment_softmax", draw_normal(3), np.int32([1, 0, 1]), 2),
    ("take", draw_normal(2, 3), INDICES),
    ("diagonal_scatter matrix_set_diag", draw_normal(2, 3), draw_normal(2), 1),
    ("fill_diagonal", draw_normal(2, 3), draw_normal()),
    ("band_part", draw_normal(3, 3), 0, 1),
    ("stack_promoted", [draw_normal(2), draw_normal(2)]),
    ("block_diag concat_promoted", [draw_normal(2, 3), draw_normal(1, 3)]),
    ("resize_flat sum_to_size", draw_normal(2, 3), (1, 3)),
    ("space_to_batch batch_to_space", draw_normal(2, 3), 2, ((0, 1),)),
    ("logspace", draw_normal(), draw_normal(), 3, 2, np.float64),
    ("conv2d", IMAGE, draw_normal(3, 2, 2, 2)),
    ("conv2d_input_grad", draw_normal(2, 3, 3, 2), draw_normal(3, 2, 2, 2), IMAGE.shape),
    ("conv2d_filter_grad", draw_normal(2, 3, 3, 2), IMAGE, (3, 2, 2, 2)),
    ("avg_pool2d_grad", IMAGE, draw_normal(2, 2, 3, 2), 2),
    ("max_pool2d_grad", Constant(IMAGE), Constant(IMAGE), IMAGE),
    ("layer_norm", draw_normal(2, 3), draw_normal(3), draw_normal(3)),
    ("layer_norm_grad", draw_normal(2, 3), draw_normal(2, 3), draw_uniform(2, 1), draw_normal(2, 1), draw_normal(3)),
    ("batch_norm", draw_normal(4, 3), draw_normal(3), draw_normal(3), Constant(draw_normal(3)), Constant(draw_uniform(3)), True),
    ("batch_norm_grad", draw_normal(4, 3), draw_normal(4, 3), draw_normal(3), draw_normal(3), draw_uniform(3), True),
    ("softmax_cross_entropy", draw_normal(2, 3), Constant(draw_uniform(2, 3))),
    ("softmax_cross_entropy_grad", draw_normal(2), draw_normal(2, 3), draw_uniform(2, 3)),
    ("sparse_softmax_cross_entropy cross_entropy nll_loss", draw_normal(2, 3), INDICES),
    ("dropout", draw_normal(2, 3), KEY),
    ("ctc_loss", draw_normal(3, 1, 4), np.int32([[0, 0], [0, 1]]), INDICES, np.int32([3])),
    ("affine_grid", draw_normal(1, 2, 3), (1, 1, 2, 2)),
    ("roi_align", IMAGE, Constant(np.array([[1, 0.2, 0.4, 1.7, 2.2]])), 2, 2, 1.0),
    ("nms_with_mask", np.c_[BOXES, draw_uniform(2)]),
    ("check_valid", BOXES, draw_uniform(3)),
    ("recurrent", draw_normal(3, 2, 2), [draw_normal(2, 2), draw_normal(2, 2)], [draw_normal(8, 2), draw_normal(8, 2), draw_normal(8), draw_normal(8)], INDICES),
    ("recurrent", draw_normal(3, 2, 2), [draw_normal(2, 2)], [draw_normal(6, 2), draw_normal(6, 2)], None, "GRU", True),
    ("recurrent_step", draw_normal(2, 2), [draw_normal(2, 2), draw_normal(2, 2)], draw_normal(8, 2), draw_normal(8, 2)),
    ("update_thor_gradient", draw_normal(2, 2), draw_normal(2, 3), draw_normal(3, 3)),
    ("apply_momentum", draw_normal(3), draw_normal(3), 0.1, draw_normal(3), 0.9),
    ("apply_adam", draw_normal(3), draw_normal(3), draw_uniform(3), draw_normal(3), list(draw_uniform(5, 1)), False),
]  # fmt: skip
SQUARE, PIVOTS = draw_normal(2, 3, 3) + 3 * np.eye(3), np.int32([[2, 3, 3], [1, 2, 3]])
OTHERS += [
    ("acosh", 1 + draw_uniform(2, 3)),
    ("mvlgamma kthvalue", 1 + draw_uniform(2, 3), 2),
    ("polygamma", 1, draw_uniform(2, 3)),
    ("zeta", 2 + draw_uniform(2, 3), draw_uniform(2, 3)),
    ("betainc", Constant(draw_uniform(3)), Constant(draw_uniform(3)), draw_uniform(3)),
    ("igamma igammac", Constant(draw_uniform(3)), draw_uniform(3)),
    *(("bessel", 3 * draw_uniform(2, 3), kind) for kind in ("i1e", "j1", "k0", "k1", "k1e", "y0")),
    ("cumprod logcumsumexp cummax cummin", draw_normal(2, 3), 1),
    ("quantile", draw_normal(2, 3), 0.3, 1),
    ("renorm", draw_normal(2, 3), 3, 0, 0.5),
    ("bincount", INDICES, 3, draw_normal(2)),
    ("histogram_fixed_width", draw_normal(5), Constant(np.array([-1.0, 1.0])), 3),
    ("in_top_k", draw_normal(2, 3), INDICES, 1),
    ("addmm", draw_normal(2), draw_normal(2, 3), draw_normal(3, 2)),
    ("addbmm baddbmm", draw_normal(2), draw_normal(2, 2, 3), draw_normal(2, 3, 2)),
    ("mv dot", draw_normal(2, 3), draw_normal(3)),
    ("addmv", draw_normal(2), draw_normal(2, 3), draw_normal(3)),
    ("outer", draw_normal(2), draw_normal(3)),
    ("addr", draw_normal(3), draw_normal(2), draw_normal(3)),
    ("vander", draw_normal(3)),
    ("det slogdet logdet matrix_exp cond qr eigh lu_factor cholesky_inverse", SQUARE),
    ("cholesky", SQUARE @ SQUARE.swapaxes(1, 2)),
    ("matrix_power", SQUARE, -2),
    ("solve triangular_solve lstsq", SQUARE, draw_normal(3, 2)),
    ("cholesky_solve", draw_normal(3, 2), SQUARE),
    ("lu_solve", draw_normal(3, 2), SQUARE, PIVOTS),
    ("lu_unpack", SQUARE, PIVOTS),
    ("shuffle", KEY, draw_normal(3, 2)),
]  # fmt: skip
# The first result of these does not have the NaN of their first argument.
NAN_ABSORBING = """avg_pool2d_grad fmax fmin histc imag lu_unpack nan_to_num nansum slogdet"""
# These have no float64 argument to vary, or require a named axis. Other files test their values.
EXCLUDED = """sample_pooling_boundaries
bitwise_not bitwise_xor gcd lcm left_shift right_shift population_count sample categorical
sample_candidates geqrf orgqr ormqr eig eigvals fft stft make_complex polar view_as_real
compress_row_indices expand_row_pointers sequence_mask triangle_indices
all_gather all_reduce all_to_all broadcast reduce_scatter arange eye bitwise_and
bitwise_or choice_with_mask multinomial random_integers random_normal random_uniform get_item
set_item stop_gradient moving_statistics crop_and_resize bitcast"""


def make_test_cases(*tables):
    return [
        pytest.param(name, row[1:], id=name)
        for table in tables
        for row in table
        for name in row[0].split()
    ]


def generate_default_rows():
    """Yield a row for each unlisted operation, with a matrix for each required argument."""
    listed_names = {row.id for row in make_test_cases(ELEMENTWISE, BATCHED, OTHERS)} | set(
        EXCLUDED.split()
    )
    for name, function in vars(F).items():
        if hasattr(function, "spec") and name not in listed_names:
            parameters = inspect.signature(function).parameters.values()
            yield (
                name,
                *(
                    draw_uniform(2, 3)
                    for parameter in parameters
                    if parameter.default is parameter.empty
                ),
            )


OTHERS += list(generate_default_rows())


def bind_non_float_arguments(name, arguments, call=lambda op, *args: op(*args)):
    """Return the operation's first output as a function of its float arrays, and those arrays."""
    leaves, structure = jax.tree.flatten(list(arguments))
    float_indices = [
        i for i, x in enumerate(leaves) if isinstance(x, np.ndarray) and x.dtype == np.float64
    ]

    def call_operation(*float_arrays):
        replacements = dict(zip(float_indices, float_arrays, strict=True))
        new_leaves = [
            replacements.get(i, x.value if isinstance(x, Constant) else x)
            for i, x in enumerate(leaves)
        ]
        result = call(getattr(F, name), *jax.tree.unflatten(structure, new_leaves))
        return result[0] if isinstance(result, tuple) else result

    return call_operation, [leaves[i] for i in float_indices]


@pytest.fixture(autouse=True)
def enable_x64():
    with jax.enable_x64(True):
        yield


@pytest.mark.parametrize(("name", "arguments"), make_test_cases(ELEMENTWISE, BATCHED, OTHERS))
@pytest.mark.parametrize("order", [1, pytest.param(2, marks=pytest.mark.slow)])
@pytest.mark.quick_compilation
@pytest.mark.sampled(8)
def test_derivatives_and_vmap(name, arguments, order):
    """The second derivatives of the custom backward rules are also in test_functional.py."""
    function, x = bind_non_float_arguments(name, arguments)
    tensor_function, _ = bind_non_float_arguments(name, arguments, apply_operation)
    rng, output_type = np.random.default_rng(0), jax.eval_shape(function, *x)
    v, w, h = (
        [rng.standard_normal(a.shape) for a in x],
        rng.standard_normal(output_type.shape),
        1e-6,
    )
    differentiable = jnp.issubdtype(output_type.dtype, jnp.floating)

    def project_on_v(gradients):
        return sum(jnp.vdot(g, d) for g, d in zip(gradients, v, strict=True))

    def compute_directional_derivative(*x):
        return project_on_v(jax.vjp(function, *x)[1](w))

    @jax.jit
    def compute_results(*x):
        stencils = [jnp.stack([a - h * d, a, a + h * d]) for a, d in zip(x, v, strict=True)]
        results = {"y": function(*x), "mapped": jax.vmap(function)(*stencils)}
        if differentiable:
            results["derivatives"] = jax.vmap(compute_directional_derivative)(*stencils)
            results["jvp"] = ms.jvp(
                tensor_function, list(map(ms.Tensor, x)), tuple(map(ms.Tensor, v))
            )[1].array
        if differentiable and order == 2:
            results["second derivative"] = project_on_v(
                jax.grad(compute_directional_derivative, range(len(x)))(*x)
            )
        return results

    results = jax.tree.map(np.asarray, compute_results(*x))
    np.testing.assert_allclose(results["mapped"][1], results["y"], rtol=1e-12, atol=1e-12)
    if differentiable:
        difference = (results["mapped"][2] - results["mapped"][0]) / (2 * h)
        np.testing.assert_allclose(results["jvp"], difference, rtol=1e-5, atol=1e-6)
        np.testing.assert_allclose(
            results["derivatives"][1], np.vdot(difference, w), rtol=1e-5, atol=1e-6
        )
    if differentiable and order == 2:
        second_difference = (results["derivatives"][2] - results["derivatives"][0]) / (2 * h)
        np.testing.assert_allclose(
            results["second derivative"], second_difference, rtol=1e-5, atol=1e-6
        )


@pytest.mark.parametrize(("name", "arguments"), make_test_cases(ELEMENTWISE, BATCHED))
@pytest.mark.sampled(4)
def test_empty_batch_has_an_empty_result_and_gradient(name, arguments):
    function, x = bind_non_float_arguments(name, arguments)
    empty = [a[:0] for a in x]
    y = jax.eval_shape(function, *empty)
    assert y.size == 0 or 2 not in jax.eval_shape(function, *x).shape[:1]
    if jnp.issubdtype(y.dtype, jnp.floating):
        gradients = jax.eval_shape(jax.grad(lambda x: function(*x).sum()), empty)
        assert [g.shape for g in gradients] == [a.shape for a in empty]


@pytest.mark.parametrize(("name", "arguments"), make_test_cases(ELEMENTWISE))
@pytest.mark.sampled(4)
def test_elementwise_operations_on_scalars_nan_and_infinity(name, arguments):
    function, x = bind_non_float_arguments(name, arguments)
    assert jax.eval_shape(function, *(a[0, 0] for a in x)).shape == ()
    non_finite = x[0].copy()
    non_finite[0] = np.nan, np.inf, -np.inf
    y, finite_result = np.asarray(function(non_finite, *x[1:])), np.asarray(function(*x))
    assert np.isnan(y[0, 0])
    np.testing.assert_array_equal(y[1], finite_result[1])
    numpy_function = getattr(
        np, {"neg": "negative", "mul": "multiply", "sub": "subtract"}.get(name, name), None
    )
    if isinstance(numpy_function, np.ufunc):
        with np.errstate(all="ignore"):
            np.testing.assert_allclose(y, numpy_function(non_finite, *x[1:]), rtol=1e-12)


@pytest.mark.parametrize(("name", "arguments"), make_test_cases(BATCHED, OTHERS))
@pytest.mark.sampled(4)
def test_nan_propagates_and_infinity_is_accepted(name, arguments):
    function, x = bind_non_float_arguments(name, arguments)
    for value in (np.inf, np.nan):
        y = np.asarray(function(np.full_like(x[0], value), *x[1:]))
        assert y.shape == jax.eval_shape(function, *x).shape
    assert y.dtype.kind != "f" or name in NAN_ABSORBING.split() or np.isnan(y).any()
