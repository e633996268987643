"""Properties of random layers, of results with data-dependent shapes, and of arguments."""

import numpy as np
import pytest

import jaxms as ms
from jaxms import Tensor, nn, ops


@pytest.mark.parametrize(
    ("layer", "shape"),
    [
        (nn.Dropout1d(0.25), (3,)),
        (nn.Dropout3d(0.25), (1, 3, 2)),
        (ms.mint.nn.Dropout2d(0.25), (2, 2)),
    ],
)
def test_channel_dropout_drops_whole_channels(layer, shape):
    y = layer.set_train()(ops.ones((40, 50, *shape))).asnumpy().reshape(2000, -1)
    assert (y == y[:, :1]).all()
    np.testing.assert_allclose(np.unique(y), [0, 4 / 3], rtol=1e-6)
    assert abs((y == 0).mean() - 0.25) < 0.05  # five standard deviations


def test_gumbel_softmax_samples_the_softmax():
    logits = Tensor(np.log(np.float32([[0.2, 0.8]] * 4000)))
    assert abs(float(ops.gumbel_softmax(logits, hard=True)[:, 0].mean()) - 0.2) < 0.032  # 5σ


@pytest.mark.parametrize("pseudo_random", [False, True])
def test_fractional_pooling_bins_partition_the_image(pseudo_random):
    x = np.random.default_rng(0).standard_normal((1, 11, 7, 1), "float32")
    operator = ops.FractionalMaxPool([1.0, 1.5, 1.5, 1.0], pseudo_random, deterministic=True)
    y, rows, columns = (result.asnumpy() for result in operator(Tensor(x)))
    assert (rows[0], rows[-1], {*np.diff(rows)}, columns[-1], len(columns)) == (0, 11, {1, 2}, 7, 5)
    expected = np.maximum.reduceat(np.maximum.reduceat(x, rows[:-1], 1), columns[:-1], 2)
    np.testing.assert_array_equal(y, expected)
    np.testing.assert_array_equal(operator(Tensor(x))[1], rows)


def test_unpooling_gives_each_repeated_index_the_gradient():
    indices, cotangent = Tensor([[[1, 1]]]), Tensor([[[1.0, 2.0, 3.0]]])
    y, pullback = ms.vjp(lambda x: ops.max_unpool1d(x, indices, 2, 1), Tensor([[[5.0, 5.0]]]))
    assert (y.tolist(), pullback(cotangent)[0].tolist()) == ([[[0, 5, 0]]], [[[2, 2]]])


def test_greedy_decoder_merges_repeats_and_drops_blanks():
    best_classes = np.array([[0, 0, 2, 0], [2, 1, 1, 0]]).T
    scores, lengths = Tensor(np.eye(3, dtype="float32")[best_classes]), Tensor([4, 3], ms.int32)
    expected = [[[0, 0], [0, 1], [1, 0]], [0, 0, 1], [2, 2], [[-4], [-3]]]
    assert [x.tolist() for x in ops.ctc_greedy_decoder(scores, lengths)] == expected
    assert ops.CTCGreedyDecoder(False)(scores, lengths)[1].tolist() == [0, 0, 0, 1, 1]


def test_ctc_loss_without_an_alignment_is_infinite_or_zero():
    def compute_loss(x, zero_infinity):
        return ops.ctc_loss(x, Tensor([[1, 1]]), (2,), (2,), zero_infinity=zero_infinity)[0]

    log_probs = ops.log_softmax(ops.zeros((2, 1, 2)))
    loss, gradient = ms.value_and_grad(compute_loss)(log_probs, True)
    assert (float(compute_loss(log_probs, False)), float(loss)) == (np.inf, 0)
    assert not gradient.any()


def test_suppression_selects_by_descending_score():
    boxes = Tensor([[0.0, 0, 2, 2], [2, 2.1, 0, 0], [5, 5, 6, 6], [7, 7, 8, 8]])
    scores = Tensor([0.5, 0.6, 0.9, 0.1])
    assert ops.NonMaxSuppressionV3()(boxes, scores, 9, 0.5, 0.2).tolist() == [2, 1]
    assert ops.NonMaxSuppressionWithOverlaps()(ops.eye(4), scores, 3, 0.5, 0.0).tolist() == [
        2,
        1,
        0,
    ]


def test_inplace_activation_writes_to_its_input():
    x = Tensor([-2.0, 7.0])
    assert ms.mint.nn.ReLU6(inplace=True)(x).tolist() == x.tolist() == [0, 6]


def test_transformer_layers_have_separate_parameters_and_dropout_masks():
    encoder = nn.TransformerEncoder(nn.TransformerEncoderLayer(2, 1, 2, dropout=0.5), 2).set_train()
    first, second = encoder.layers
    assert first.dense1.weight is not second.dense1.weight
    assert (first.dropout(ops.ones(64)) != second.dropout(ops.ones(64))).any()


def test_cell_dict_names_parameters_by_their_keys():
    class Network(nn.Cell):
        def __init__(self):
            super().__init__()
            self.heads = nn.CellDict({"a": nn.Dense(1, 1, has_bias=False)})
            self.heads["b"] = nn.SequentialCell(nn.PReLU())

    network = Network()
    assert list(network.parameters_dict()) == ["heads.a.weight", "heads.b.0.w"]
    network.heads.clear()
    assert (len(network.heads), network.trainable_params()) == (0, [])


def test_derived_attribute_is_not_stored_and_can_be_assigned():
    layer = nn.Conv1d(1, 1, 1)
    assert isinstance(layer.expand_dims, ops.ExpandDims) and "expand_dims" not in vars(layer)
    layer.expand_dims = ops.expand_dims
    assert layer.expand_dims is ops.expand_dims


def test_legacy_keywords_do_not_override_current_ones():
    x = Tensor([[[[0.0, 4.0]]]])
    y = ops.interpolate(x, sizes=(1, 4), mode="bilinear", align_corners=False)
    assert y.ravel().tolist() == [0, 1, 3, 4]
    with pytest.raises(TypeError, match="only one of"):
        ops.pad(x, (1, 1), paddings=((0, 0),) * 4)
