"""Each reference network learns a small task."""

import numpy as np
import pytest

import jaxms as ms
from jaxms import Tensor, models, nn, ops
from jaxms.core.state import trees
from tests.helpers import random_normal


def assert_loss_decreases(net, loss_fn, step_count, learning_rate=0.01):
    optimizer = nn.Adam(net.set_train().trainable_params(), learning_rate)
    step = nn.TrainOneStepCell(_LossCell(net, loss_fn), optimizer)
    losses = [float(step()) for _ in range(step_count)]
    assert losses[-1] < losses[0] / 4
    net.set_train(False)


class _LossCell(nn.Cell):
    def __init__(self, net, loss_fn):
        super().__init__(auto_prefix=False)
        self.net, self.construct = net, loss_fn


def to_tensors(*values):
    return trees.map_leaves(Tensor, values)


def make_striped_images(size, channels):
    """Noisy images whose class is the direction of their stripes."""
    labels, pattern = np.arange(8, dtype=np.int32) % 2, np.indices((size, size)) % 2
    return to_tensors(
        np.float32(pattern[labels][:, None] * 2 + random_normal(8, channels, size, size) / 2),
        labels,
    )


def make_slow_case(make_network, size, channels=3):
    return pytest.param(make_network, size, channels, marks=pytest.mark.slow)


@pytest.mark.parametrize(
    ("make_network", "size", "channels"),
    [
        (lambda: models.LeNet5(2), 32, 1),
        (lambda: models.ResNet((1, 1), 2, width=4, bottleneck=True), 8, 3),
        make_slow_case(lambda: models.resnet18(2), 32),
        make_slow_case(lambda: models.resnet20(2), 8),
        make_slow_case(lambda: models.resnet50(2), 32),
    ],
)
@pytest.mark.sampled(2)
def test_image_classifier_converges(make_network, size, channels):
    net, (x, labels) = make_network(), make_striped_images(size, channels)
    assert_loss_decreases(net, lambda: ops.cross_entropy(net(x), labels), 40, 0.005)


def test_resnet_parameter_counts_match_published_values():
    def count_weights(net):
        return sum(weight.size for weight in net.trainable_params())

    assert count_weights(models.resnet18()) == 11_689_512
    assert count_weights(models.resnet20()) == 272_474


def test_attention_resnet_trains_both_heads_and_the_localization_layer():
    net, (x, labels) = models.AttentionResNet(2, 2, (1, 1), 4), make_striped_images(8, 3)
    assert_loss_decreases(
        net, lambda: sum(ops.cross_entropy(logits, labels) for logits in net(x)), 40
    )
    assert net.locate.weight.abs().sum() > 0


def test_gpt2_learns_to_count_and_is_causal():
    net = models.GPT2(8, 6, 16, 1, 2, 0.05)
    (tokens,) = to_tensors(np.int32((np.arange(8)[:, None] + np.arange(7)) % 8))
    assert_loss_decreases(
        net, lambda: ops.cross_entropy(net(tokens[:, :-1]).swapaxes(1, 2), tokens[:, 1:]), 80
    )
    predict, modified_tokens = ms.jit(net), tokens[:, :-1].copy()
    modified_tokens[:, 4:] = 0
    assert (predict(tokens[:, :-1]).argmax(2) == tokens[:, 1:]).all()
    np.testing.assert_array_equal(predict(modified_tokens)[:, :4], predict(tokens[:, :-1])[:, :4])


@pytest.mark.slow
def test_the_translator_learns_to_reverse_with_float16_cells():
    words = np.random.default_rng(0).integers(2, 6, (16, 2), np.int32)
    source, target = to_tensors(
        np.pad(words, ((0, 0), (0, 1))), np.c_[np.ones(16, np.int32), words[:, ::-1]]
    )
    net = models.GRUTranslator(6, 6, 16)
    assert_loss_decreases(
        net,
        lambda: ops.cross_entropy(net(source, target[:, :-1]).swapaxes(1, 2), target[:, 1:]),
        80,
        0.02,
    )
    assert (ms.jit(net.translate)(source, 1, 2) == target[:, 1:]).all()


@pytest.mark.parametrize("cell", ["vanilla", "gru", "lstm"])
def test_text_rcnn_learns_word_order_with_frozen_vectors(cell):
    order = np.int32([np.random.default_rng(seed).permutation(4) for seed in range(16)])
    tokens, labels = to_tensors(order, np.int32(order.argmax(1) > order.argmin(1)))
    net = models.TextRCNN(Tensor(random_normal(4, 4)), hidden=8, cell=cell)
    optimizer = nn.Momentum(net.trainable_params(), 0.2, 0.9)
    step = nn.TrainOneStepCell(nn.WithLossCell(net, nn.CrossEntropyLoss()), optimizer)
    assert min(float(step(tokens, labels)) for _ in range(120)) < 0.1
    np.testing.assert_array_equal(net.embedding.embedding_table, random_normal(4, 4))


@pytest.mark.slow
def test_wavenet_learns_speaker_tones_and_generation_matches_the_forward_pass():
    tones = np.int32([np.arange(9) % 4, -np.arange(9) % 4])
    samples, local, speaker = to_tensors(tones, random_normal(2, 1, 8), np.int32([0, 1]))
    net = models.WaveNet(4, 8, 2, 1, local_channels=1, speakers=2)
    assert_loss_decreases(
        net,
        lambda: ops.cross_entropy(net(samples[:, :-1], local, speaker), samples[:, 1:]),
        80,
        0.02,
    )
    generated, logits = net.generate(samples[:, 0], 8, local, speaker, greedy=True)
    assert (generated == samples[:, 1:]).all()
    np.testing.assert_allclose(logits, ms.jit(net)(samples[:, :-1], local, speaker), atol=1e-4)


def test_bgcf_ranks_items_of_the_same_community_higher():
    def sample_nodes(community, seed):
        """Return ids with three neighbors each. A community is the even or the odd ids."""
        ids = (
            2 * np.random.default_rng(seed).integers(4, size=(32, 4), dtype=np.int32)
            + community[:, None]
        )
        return to_tensors(ids[:, 0], ids[:, 1:])

    community, net = np.arange(32, dtype=np.int32) % 2, models.BGCF(8, 8, 8)
    batch = sample_nodes(community, 0), sample_nodes(community, 1), sample_nodes(1 - community, 2)
    assert_loss_decreases(net, lambda: net(*batch), 40, 0.02)
    users, score = sample_nodes(community, 3), ms.jit(net.score)
    assert (
        score(users, sample_nodes(community, 4)) > score(users, sample_nodes(1 - community, 5))
    ).all()


@pytest.mark.parametrize(
    "compile_function", [lambda function: function, ms.jit], ids=["eager", "jit"]
)
def test_gpt2_with_a_cache_equals_the_full_pass(compile_function):
    net, tokens = (
        models.GPT2(8, 6, 16, 2, 2),
        ms.Tensor(np.int32([[1, 5, 2, 7, 3], [0, 4, 4, 6, 1]])),
    )
    cache = models.KeyValueCache(net, 2, 5)
    predict = compile_function(lambda tokens: net(tokens, cache))
    logits = [predict(tokens[:, start:stop]) for start, stop in ((0, 3), (3, 4), (4, 5))]
    np.testing.assert_allclose(np.concatenate(logits, 1), net(tokens), atol=1e-6)
    with pytest.raises(IndexError, match="capacity of 5"):
        predict(tokens[:, :1])
