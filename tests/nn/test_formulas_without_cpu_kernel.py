"""Layers and operators that MindSpore cannot run on a CPU, against float64 formulas."""

import itertools

import numpy as np
import pytest
from scipy import ndimage, spatial, special

import jaxms as ms
from jaxms import Tensor, nn, ops
from tests.ops.helpers import assert_all_close, call_eagerly


@pytest.fixture
def draw():
    """Return a function that draws float64 arrays whose values are exact in float32."""
    rng = np.random.default_rng(0)
    return lambda *shape: rng.standard_normal(shape).astype("float32").astype("float64")


def call(function, *inputs):
    """Call eagerly, with the float64 inputs as float32 Tensors."""
    is_float = [isinstance(x, np.ndarray) and x.dtype == np.float64 for x in inputs]
    return call_eagerly(
        function,
        *(x.astype("float32") if cast else x for x, cast in zip(inputs, is_float, strict=True)),
    )


def test_soft_margin_loss(draw):
    x, y = draw(2, 3), np.sign(draw(2, 3))
    loss = np.log1p(np.exp(-x * y))
    actual = [
        call(ops.soft_margin_loss, x, y),
        call(ops.SoftMarginLoss("none"), x, y),
        call(ops.SoftMarginLossGrad("sum"), x, y, np.array(2.0)),
    ]
    assert_all_close(actual, [loss.mean(), loss, -2 * y * special.expit(-x * y)])


def test_multilabel_margin_loss(draw):
    x, target = draw(2, 4), np.int32([[3, 0, -1, 1], [2, -1, 0, 0]])
    losses = [
        sum(max(1 - row[y] + row[i], 0) for y in labels for i in {*range(4)} - labels) / 4
        for row, labels in zip(x, [{3, 0}, {2}], strict=True)
    ]
    actual = [
        *call(ops.MultilabelMarginLoss("none"), x, target),
        call(ops.multilabel_margin_loss, x, target),
        call(nn.MultilabelMarginLoss("sum"), x[0], target[0]),
    ]
    assert_all_close(actual, [losses, [[1, 0, 0, 1], [0, 0, 1, 0]], np.mean(losses), losses[0]])


@pytest.mark.parametrize(("p", "swap"), [(2, False), (3, True)])
def test_triplet_margin_loss(draw, p, swap):
    inputs = anchor, positive, negative = draw(3, 6, 4)

    def compute_distance(a, b):
        return (np.abs(a - b + 1e-6) ** p).sum(1) ** (1 / p)

    others = (anchor, positive) if swap else (anchor,)
    distance = np.min([compute_distance(x, negative) for x in others], 0)
    loss = np.maximum(compute_distance(anchor, positive) - distance + 0.5, 0)
    actual = [
        call(ops.triplet_margin_loss, *inputs, 0.5, p, 1e-6, swap, "none"),
        call(ops.TripletMarginLoss(p, swap), *inputs, np.array(0.5)),
        call(nn.TripletMarginLoss(p, swap, margin=0.5), *inputs),
    ]
    assert_all_close(actual, [loss, loss.mean(), loss.mean()])


@pytest.mark.slow
def test_rnnt_loss_sums_over_all_alignments(draw):
    logits, labels = draw(2, 3, 3, 4), np.int32([[1, 3], [2, 9]])
    step_counts, label_counts = np.int32([3, 2]), np.int32([2, 1])

    def compute_loss(logits, i):
        probabilities, total = special.softmax(logits[i], -1), 0
        symbol_count = step_counts[i] + label_counts[i]
        for positions in itertools.combinations(range(symbol_count - 1), label_counts[i]):
            emits = np.isin(np.arange(symbol_count), positions)
            steps, counts = np.cumsum(~emits) - ~emits, np.cumsum(emits) - emits
            classes = np.where(emits, labels[i][counts.clip(max=1)], 0)
            total += probabilities[steps, counts, classes].prod()
        return -np.log(total)

    loss, gradient = call(ops.RNNTLoss(), logits, labels, step_counts, label_counts)
    direction = draw(*logits.shape)
    slopes = [
        (compute_loss(logits + 1e-6 * direction, i) - compute_loss(logits - 1e-6 * direction, i))
        / 2e-6
        for i in range(2)
    ]
    actual = [loss, (gradient.asnumpy() * direction).sum((1, 2, 3))]
    assert_all_close(actual, [[compute_loss(logits, i) for i in range(2)], slopes])


def test_rms_norm_and_the_normalizations_of_sums(draw):
    (a, b), (gamma, beta) = draw(2, 3, 4), draw(2, 4)
    x = a + b
    scale = 1 / np.sqrt((x**2).mean(1, keepdims=True) + 0.1)
    expected = [x * scale * gamma, scale]
    assert_all_close(call(ops.rms_norm, x, gamma, 0.1), expected)
    assert_all_close(call(ops.RmsNorm(0.1), x, gamma), expected)
    assert_all_close(call(ops.add_rms_norm, a, b, gamma, 0.1), [*expected, x])
    mean, scale = x.mean(1, keepdims=True), 1 / np.sqrt(x.var(1, keepdims=True) + 0.1)
    expected = [(x - mean) * scale * gamma + beta, mean, scale, x]
    assert_all_close(call(ops.add_layer_norm, a, b, gamma, beta, 0.1), expected)


def test_rotary_embedding_is_a_complex_rotation(draw):
    pairs, angles = draw(1, 2, 3, 2, 2), draw(3, 2)
    rotated = (pairs[..., 0] + 1j * pairs[..., 1]) * np.exp(1j * angles)
    arrays = [pairs, *(np.stack([f(angles)] * 2, -1) for f in (np.cos, np.sin))]
    arrays.append(np.stack([rotated.real, rotated.imag], -1))
    for mode in (0, 1):
        *inputs, expected = (
            (x if mode else x.swapaxes(-1, -2)).reshape(*x.shape[:-2], 4) for x in arrays
        )
        assert_all_close([call(ops.rotary_position_embedding, *inputs, mode)], [expected])


def test_embedding_gradient_skips_the_padding_and_is_scaled_by_frequency(draw):
    table, indices = Tensor(draw(4, 2), ms.float32), Tensor([[1, 3, 1], [1, 0, 3]])
    for scale, counts in ((False, [1, 3, 0, 0]), (True, [1, 1, 0, 0])):
        y, gradient = ms.value_and_grad(
            lambda w, scale=scale: ops.embedding(indices, w, -1, scale_grad_by_freq=scale)
        )(table)
        assert_all_close([y, gradient], [table.asnumpy()[indices], np.outer(counts, [1, 1])])
    with pytest.raises(IndexError, match=r"'input' must be in \[0, 4\)"):
        ops.embedding(Tensor([-1]), table)


def test_embedding_renormalizes_its_table_in_place():
    layer = ms.mint.nn.Embedding(3, 2, max_norm=1.0, _weight=Tensor([[3.0, 4], [6, 8], [0, 0.5]]))
    y, (gradient,) = ms.value_and_grad(layer, None, layer.trainable_params())(Tensor([1, 2]))
    expected = [[[0.6, 0.8], [0, 0.5]], [[3, 4], [0.6, 0.8], [0, 0.5]], [[0, 0], [1, 1], [1, 1]]]
    assert_all_close([y, layer.weight, gradient], expected)
    assert not ms.mint.nn.Embedding(3, 2, padding_idx=-1).weight[2].any()


def test_tokens_are_sorted_by_expert_and_restored(draw):
    tokens, experts, weights = draw(3, 2), np.int32([[2, 0], [1, 2], [0, 1]]), draw(3, 2)
    permuted, rows = call(ops.moe_token_permute, tokens, experts, 5)
    assert_all_close([permuted, rows], [tokens[[0, 2, 1, 2, 0]], [4, 0, 2, 5, 1, 3]])
    expected = tokens * (weights * [[1, 1], [1, 0], [1, 1]]).sum(1, keepdims=True)
    assert_all_close([call(ops.moe_token_unpermute, permuted, rows, weights)], [expected])


def test_patches_and_depthwise_convolution(draw):
    x, weight = draw(1, 2, 3, 3, 4), draw(3, 2, 2, 2)
    windows = np.lib.stride_tricks.sliding_window_view(x, (2, 2, 2), (2, 3, 4))
    planar = windows[:, :, 0, :, :, 0]
    actual = [
        call(ops.ExtractVolumePatches(2, 1, "valid"), x),
        call(ops.ExtractImagePatches((1, 1, 2, 2), (1, 1, 1, 1), (1, 1, 1, 1)), x[:, :, 0]),
        call(ops.DepthwiseConv2dNative(3, 2), x[:, :, 0], weight),
    ]
    expected = [
        np.einsum("ncdhwijk->nijkcdhw", windows).reshape(1, 16, 2, 2, 3),
        np.einsum("nchwij->nijchw", planar).reshape(1, 8, 2, 3),
        np.einsum("nchwij,mcij->ncmhw", planar, weight).reshape(1, 6, 2, 3),
    ]
    assert_all_close(actual, expected)


@pytest.mark.slow
def test_inference_attention_ignores_the_padding(draw):
    query, key, value, bias = draw(2, 2, 3, 4), *draw(2, 2, 1, 3, 4), draw(1, 2, 3, 3)
    is_future, lengths = ~np.tri(3, dtype=bool), np.int64([3, 2])
    is_valid = (np.arange(3) < lengths[:, None])[:, None, None]
    scores = np.where(is_valid & ~is_future, query @ key.swapaxes(2, 3) / 2 + bias, -np.inf)
    expected = special.softmax(scores, -1) @ value
    options = {"num_heads": 2, "scale_value": 0.5, "num_key_value_heads": 1}

    def attend_to_prompt(*inputs):
        return ops.prompt_flash_attention(*inputs, input_layout="BNSD", **options)

    def attend_to_cache(query, key, value, bias):
        return ops.incre_flash_attention(query, [key], [value], None, [3, 2], bias, **options)

    last_query = query[:, :, 2].reshape(2, 1, 8)
    actual = [
        call(attend_to_prompt, query, key, value, is_future, lengths, lengths, bias),
        call(attend_to_cache, last_query, key[:, 0], value[:, 0], bias[:, :, 2:]),
    ]
    assert_all_close(
        actual, [expected * is_valid.swapaxes(2, 3), expected[:, :, 2].reshape(2, 1, 8)]
    )


@pytest.mark.slow
def test_deformable_attention(draw):
    value, shapes, starts = draw(1, 8, 2, 3), np.int32([[2, 3], [1, 2]]), np.int32([0, 6])
    locations, weights = special.expit(draw(1, 2, 2, 2, 3, 2)), draw(1, 2, 2, 2, 3)
    expected = np.zeros((2, 2, 3))
    for query, head, level, channel in np.ndindex(2, 2, 2, 3):
        image = value[0, starts[level] :, head, channel][: shapes[level].prod()]
        points = locations[0, query, head, level, :, ::-1] * shapes[level] - 0.5
        samples = ndimage.map_coordinates(
            image.reshape(shapes[level]), points.T, order=1, mode="grid-constant"
        )
        expected[query, head, channel] += samples @ weights[0, query, head, level]
    y = call(ops.multi_scale_deformable_attn_function, value, shapes, starts, locations, weights)
    assert_all_close([y], [expected.reshape(1, 2, 6)])


def test_rotated_iou_is_that_of_the_polygons(draw):
    boxes = np.c_[draw(4, 2) / 9, 1 + np.abs(draw(4, 2)), draw(4) * 90]

    def get_halfspaces(box):
        angles = np.deg2rad(box[4] + 90 * np.arange(4))
        normals = np.c_[np.cos(angles), np.sin(angles)]
        return np.c_[normals, -normals @ box[:2] - np.tile(box[2:4], 2) / 2]

    def compute_iou(a, b):
        halfspaces = np.r_[get_halfspaces(a), get_halfspaces(b)]
        corners = spatial.HalfspaceIntersection(halfspaces, np.zeros(2)).intersections
        area = spatial.ConvexHull(corners).volume
        return area / (a[2] * a[3] + b[2] * b[3] - area)

    expected = [[[compute_iou(a, b) for b in boxes] for a in boxes]]
    assert_all_close([call(ops.rotated_iou, boxes[None], boxes[None])], [expected])
    corners = np.array([[[0.0, 0, 2, 2, 0], [1, 0, 5, 1, 0], [7, 7, 8, 8, 30]]])
    assert_all_close([call(ops.rotated_iou, corners[:, :1], corners, True, 1)], [[[[1, 0.25, 0]]]])


@pytest.mark.slow
def test_image_quality(draw):
    x = special.expit(draw(2, 1, 8, 8))
    y = x + draw(*x.shape) / 9
    taps = special.softmax(-np.square([-1, 0, 1]) / 4.5)

    def blur(images):
        return ndimage.correlate(images, np.outer(taps, taps)[None, None])[..., 1:-1, 1:-1]

    def compute_factors(x, y):
        product, squares = 2 * blur(x) * blur(y), blur(x) ** 2 + blur(y) ** 2
        structure = (2 * blur(x * y) - product + 9e-4) / (blur(x * x + y * y) - squares + 9e-4)
        return (product + 1e-4) / (squares + 1e-4), structure

    halves = (image.reshape(2, 1, 4, 2, 4, 2).mean((3, 5)) for image in (x, y))
    fine, coarse = compute_factors(x, y)[1], np.multiply(*compute_factors(*halves))
    expected = [
        fine.mean((1, 2, 3)) ** 0.4 * coarse.mean((1, 2, 3)) ** 0.6,
        10 * np.log10(4 / np.square(x - y).mean((1, 2, 3))),
    ]
    actual = [call(nn.MSSSIM(1.0, (0.4, 0.6), 3), x, y), call(nn.PSNR(2.0), x, y)]
    assert_all_close(actual, expected)


def test_matrix_layers_and_instance_norm(draw):
    root, x = draw(3, 3), draw(2, 2, 2, 3, 2)
    matrix, axes = root @ root.T + np.eye(3), (2, 3, 4)
    normalized = (x - x.mean(axes, keepdims=True)) / np.sqrt(x.var(axes, keepdims=True) + 1e-5)
    actual = [
        call(nn.MatDet(), matrix),
        call(nn.MatInverse(), matrix),
        call(nn.InstanceNorm3d(2), x),
    ]
    assert_all_close(actual, [np.linalg.det(matrix), np.linalg.inv(matrix), normalized])


@pytest.mark.parametrize(
    ("name", "rank", "momentum"),
    [
        ("BatchNorm1d", 3, 0.25),
        ("BatchNorm2d", 4, None),
        ("BatchNorm3d", 5, 0.25),
        ("SyncBatchNorm", 3, 0.25),
    ],
)
def test_mint_batch_norm_tracks_the_statistics(draw, name, rank, momentum):
    layer, batches = getattr(ms.mint.nn, name)(2, momentum=momentum), draw(2, 3, *[2] * (rank - 1))
    axes, mean, variance = (0, *range(2, rank)), 0, 1
    for count, x in enumerate(batches, 1):
        batch_mean, weight = x.mean(axes, keepdims=True), momentum or 1 / count
        expected = (x - batch_mean) / np.sqrt(x.var(axes, keepdims=True) + 1e-5)
        assert_all_close([call(layer.set_train(), x)], [expected])
        mean += weight * (batch_mean - mean)
        variance += weight * (x.var(axes, keepdims=True, ddof=1) - variance)
    assert_all_close([call(layer.set_train(False), x)], [(x - mean) / np.sqrt(variance + 1e-5)])
    names = ["weight", "bias", "running_mean", "running_var", "num_batches_tracked"]
    assert (list(layer.parameters_dict()), int(layer.num_batches_tracked)) == (names, 2)


def test_mint_normalization_without_parameters(draw):
    x = draw(3, 2)
    layers = [
        ms.mint.nn.BatchNorm1d(2, 0.1, 0.1, False, False),
        ms.mint.nn.LayerNorm(2, 0.1, False),
    ]
    expected = [
        (x - x.mean(i, keepdims=True)) / np.sqrt(x.var(i, keepdims=True) + 0.1) for i in (0, 1)
    ]
    assert_all_close([call(layer, x) for layer in layers], expected)
    assert [list(layer.get_parameters()) for layer in layers] == [[], []]


@pytest.mark.parametrize(("mode", "numpy_mode"), [("reflect", "reflect"), ("circular", "wrap")])
def test_mint_convolution_pads_in_its_mode(draw, mode, numpy_mode):
    layer, x = ms.mint.nn.Conv1d(2, 3, 4, padding="same", padding_mode=mode), draw(1, 2, 5)
    padded = np.pad(x, ((0, 0), (0, 0), (1, 2)), numpy_mode)
    windows = np.lib.stride_tricks.sliding_window_view(padded, 4, 2)
    expected = np.einsum("nclk,ock->nol", windows, layer.weight) + layer.bias.asnumpy()[:, None]
    assert_all_close([call(layer, x)], [expected])
