"""Arguments of layers that MindSpore cannot run on a CPU, or that jaxms rejects."""

import numpy as np
import pytest

import jaxms as ms
from jaxms import Tensor, nn
from tests.helpers import random_normal
from tests.parallel.helpers import get_shard_shape


@pytest.mark.parametrize(
    ("make_layer", "error_type", "message"),
    [
        (lambda: nn.Dense(1, 1, activation="unknown"), KeyError, "'Dense', 'activation'"),
        (lambda: nn.DenseBnAct(1, 1, activation=1), TypeError, "'DenseBnAct', 'activation'"),
        (lambda: nn.CellList(nn.ReLU(), nn.ReLU()), TypeError, "one list of Cells"),
        (lambda: nn.CellList([], cells=[]), TypeError, "'cells'"),
    ],
)
def test_invalid_arguments_are_named(make_layer, error_type, message):
    with pytest.raises(error_type, match=message):
        make_layer()


@pytest.mark.several_devices
@pytest.mark.parametrize(
    ("layer_class", "spatial_shape"), [(nn.Conv1dTranspose, (3,)), (nn.Conv2dTranspose, (3, 3))]
)
def test_transposed_convolution_shards_input_and_weight(layer_class, spatial_shape):
    layer, x = layer_class(2, 4, 2), Tensor(random_normal(4, 2, *spatial_shape))
    expected = layer(x)
    layer.shard(strategy=((4, 1, 1, 1), (1, 2, 1, 1)))
    ms.set_auto_parallel_context(parallel_mode="semi_auto_parallel")
    np.testing.assert_allclose(layer(x), expected, rtol=1e-5, atol=1e-6)
    assert get_shard_shape(layer.weight)[:2] == (2, 2)
