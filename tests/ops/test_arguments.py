"""Arguments that MindSpore's CPU backend cannot verify: honoured, or rejected by name."""

import inspect
import pickle

import numpy as np
import pytest

import jaxms as ms
from jaxms import Tensor, ops
from tests.helpers import random_normal
from tests.ops.helpers import assert_all_close, parametrize_call
from tests.parallel.helpers import get_shard_shape

X = random_normal(2, 3)


@parametrize_call
def test_in_place_relu_writes_to_its_input(call):
    def apply_relu(x):
        doubled = 2 * x
        assert ops.relu(doubled, inplace=True) is doubled
        return doubled

    expected = [2 * np.maximum(X, 0), 2.0 * (X > 0)]
    assert_all_close(call(ms.value_and_grad(apply_relu), X), expected)


@parametrize_call
def test_reduce_sum_skip_mode_returns_the_input_for_an_empty_axis(call):
    reduce_sum = ops.ReduceSum(skip_mode=True)
    results = call(lambda x: (reduce_sum(x), reduce_sum(x, axis=[]), reduce_sum(x, 1)), X)
    assert_all_close(results, [X, X, np.float64(X).sum(1)])


def test_max_and_min_apply_initial_and_where_without_an_axis():
    x = Tensor(X)
    results = ops.max(x, initial=9.0)[0], ops.min(x, initial=9.0, where=x > 0)[0]
    assert_all_close(results, [9.0, X[X > 0].min()])


@pytest.mark.parametrize(
    ("options", "scale"),
    [
        ({"scale_factor": 1.7}, 1.7),
        ({"scale_factor": 1.7, "recompute_scale_factor": False}, 1.7),
        ({"scale_factor": 1.7, "recompute_scale_factor": True}, 6 / 4),
        ({"scales": (1.0, 1.0, 1.7), "coordinate_transformation_mode": "half_pixel"}, 6 / 4),
    ],
)
def test_interpolate_computes_source_coordinates_from_the_selected_scale(options, scale):
    signal = random_normal(4)
    expected = np.interp((np.arange(6) + 0.5) / scale - 0.5, np.arange(4), signal)
    result = ops.interpolate(Tensor(signal[None, None]), mode="linear", **options)
    assert_all_close([result[0, 0]], [expected])


@pytest.mark.parametrize(
    ("error_type", "name", "function"),
    [
        (NotImplementedError, "proj_size", lambda x: ops.LSTM(2, 3, 1, True, False, 0.0, 2)),
        (NotImplementedError, "reg_info", lambda x: ops.Custom(np.exp, reg_info={"attr": []})),
        (NotImplementedError, "func_type", lambda x: ops.Custom("kernel.so:f", func_type="aot")),
        (ValueError, "use_peephole", lambda x: ops.DynamicRNN(use_peephole=True)),
        (ValueError, "use_norm", lambda x: ops.clip_by_global_norm(x, 1.0, x)),
        (TypeError, "inplace", lambda x: ops.relu(x.array, inplace=True)),
        (TypeError, "roi", lambda x: ops.interpolate(x[None], 2, roi=(0.0, 1.0))),
        (TypeError, "antialias", lambda x: ops.interpolate(x[None], 2, antialias=True)),
        (ValueError, "sublist", lambda x: ops.einsum(x, [0, 52])),
        (TypeError, "padding", lambda x: ops.pad(x)),
    ],
)
def test_unsupported_argument_raises_with_its_name(error_type, name, function):
    with pytest.raises(error_type, match=f"'{name}'"):
        function(Tensor(X))


def test_operator_instance_has_its_signature_and_can_be_pickled():
    operator = ops.MatMul(transpose_b=True)
    assert list(inspect.signature(operator).parameters) == ["input", "mat2"]
    restored = pickle.loads(pickle.dumps(operator))
    assert restored == operator
    assert_all_close([restored(mat2=Tensor(2 * X), input=Tensor(X + 1))], [(X + 1) @ (2 * X).T])


@pytest.mark.several_devices
def test_strategy_applies_to_inputs_passed_by_keyword():
    ms.set_auto_parallel_context(parallel_mode="semi_auto_parallel", device_num=8, full_batch=True)
    matmul = ops.MatMul().shard(((2, 1), (1, 4)))
    x, weight = random_normal(4, 3), random_normal(3, 4, seed=1)
    y = ms.jit(lambda x, weight: matmul(mat2=weight, input=x))(Tensor(x), Tensor(weight))
    assert_all_close([y], [np.float64(x) @ weight])
    assert get_shard_shape(y) == (2, 1)
