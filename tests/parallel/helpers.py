"""Data, networks and assertions for the tests of sharded training."""

import numpy as np

import jaxms as ms
from jaxms import Tensor, nn
from tests.helpers import random_normal


def get_shard_shape(tensor):
    return tensor.array.addressable_shards[0].data.shape


def assert_all_close(actual, expected):
    for actual_value, expected_value in zip(actual, expected, strict=True):
        np.testing.assert_allclose(
            np.asarray(actual_value), np.asarray(expected_value), rtol=1e-4, atol=1e-5
        )


X = random_normal(8, 4)


def run_training(make_network, inputs, step_count=3, make_optimizer=None, **context):
    """Train from a fixed seed in the parallel `context`, and return the losses and the step."""
    ms.set_seed(0)
    ms.reset_auto_parallel_context()
    ms.set_auto_parallel_context(**context)
    net = make_network().set_train()
    make_optimizer = make_optimizer or (lambda net: nn.Momentum(net.trainable_params(), 0.01, 0.9))
    step = nn.TrainOneStepCell(net, make_optimizer(net))
    return [float(step(*map(Tensor, inputs))) for _ in range(step_count)], step


def make_two_layer_network():
    return nn.SequentialCell(nn.Dense(4, 16), nn.Tanh(), nn.Dense(16, 4))
