"""Amp levels, loss scales and the overflow register."""

import jax
import numpy as np
import pytest

import jaxms as ms
from jaxms import Tensor, amp, nn, ops
from jaxms.core.state import overflow
from tests.helpers import random_normal

pytestmark = pytest.mark.numerical

X = random_normal(16, 4)
LABELS = np.int32(X[:, 0] > 0)


class ItemSizeProbe(nn.Cell):
    """Returns the item size of its input, which identifies the input's dtype."""

    def construct(self, x):
        return x * 0 + x.itemsize


def make_network():
    return nn.SequentialCell(nn.Dense(4, 8), nn.BatchNorm1d(8), nn.ReLU(), nn.Dense(8, 2))


@pytest.mark.parametrize("dtype", [ms.float16, ms.bfloat16])
@pytest.mark.parametrize(
    ("level", "is_rounded", "itemsize"),
    [("O0", False, 4), ("O1", True, 4), ("O2", True, 2), ("O3", True, 2)],
)
def test_each_level_computes_in_its_dtypes_and_returns_float32(level, is_rounded, itemsize, dtype):
    dense = amp.auto_mixed_precision(nn.Dense(1, 1, "ones", has_bias=False), level, dtype)
    y = dense(Tensor([[1.0001]]))
    assert (y.dtype, float(y) == 1) == (ms.float32, is_rounded)
    net = amp.auto_mixed_precision(
        nn.SequentialCell(*make_network(), ItemSizeProbe()), level, dtype
    )
    assert float(net(Tensor(X))[0, 0]) == itemsize
    gradients = ms.grad(net, None, net.trainable_params())(Tensor(X))
    assert {x.dtype for x in (*gradients, *net.get_parameters())} == {ms.float32}


def test_o2_keeps_normalization_weights_in_float32():
    outputs = []
    for level in ("O2", "O3"):
        norm = nn.LayerNorm((2,), gamma_init=1e5, beta_init=1e5)
        outputs.append(
            amp.auto_mixed_precision(nn.SequentialCell(norm), level)(Tensor([[0.0, 2.0]]))[0, 0]
        )
    assert abs(outputs[0]) < 1 and not outputs[1].isfinite()


OPTIMIZERS = {
    "momentum": lambda net: nn.Momentum(net.trainable_params(), 0.1, 0.9),
    "adam": lambda net: nn.Adam(net.trainable_params(), 0.05),
    "thor": lambda net: nn.thor(net, 0.05, 0.03, 0.9, batch_size=16, frequency=5),
}


@pytest.mark.parametrize(
    ("name", "mode"),
    [*((name, ms.GRAPH_MODE) for name in OPTIMIZERS), ("momentum", ms.PYNATIVE_MODE)],
)
@pytest.mark.sampled(2)
def test_float16_skips_overflowing_steps_and_converges(name, mode):
    ms.set_context(mode=mode)
    net = make_network()
    optimizer = OPTIMIZERS[name](net)
    step = amp.build_train_network(net, optimizer, nn.CrossEntropyLoss(), "O2")

    def get_optimizer_state():
        return [p.asnumpy() for p in optimizer.get_parameters()]

    before = get_optimizer_state()
    first_loss, overflowed, scale = step(Tensor(X), Tensor(LABELS))
    assert overflowed and scale == 2**23
    np.testing.assert_equal(get_optimizer_state()[: len(before)], before)
    for _ in range(50):
        loss, overflowed, scale = step(Tensor(X), Tensor(LABELS))
    assert not overflowed and 1 < scale < 2**23 and loss < first_loss / 5

    before = [p.asnumpy() for p in (*optimizer.get_parameters(), *net.get_parameters())]
    assert step(Tensor(X * 1e6), Tensor(LABELS))[1]
    np.testing.assert_equal(
        [p.asnumpy() for p in (*optimizer.get_parameters(), *net.get_parameters())], before
    )


@pytest.mark.parametrize("scale_sense", [nn.FixedLossScaleUpdateCell(1024.0), Tensor([1024.0])])
def test_fixed_loss_scale_equals_the_unscaled_step(scale_sense):
    weights = []
    for make_step in (
        nn.TrainOneStepCell,
        lambda *args: nn.TrainOneStepWithLossScaleCell(*args, scale_sense),
    ):
        ms.set_seed(0)
        net = nn.WithLossCell(make_network(), nn.CrossEntropyLoss())
        make_step(net, OPTIMIZERS["momentum"](net))(Tensor(X), Tensor(LABELS))
        weights.append([w.asnumpy() for w in net.trainable_params()])
    jax.tree.map(np.testing.assert_allclose, *weights)


def test_static_scaler_and_finiteness_checks():
    scaler, x = amp.StaticLossScaler(2.0**17), Tensor([2.0**-20], ms.float16)
    assert scaler.unscale((Tensor([2.0**10], ms.float16),))[0] == 2.0**-7
    assert scaler.scale(x.float()) == 0.125
    assert amp.all_finite((x, x)) and not amp.all_finite((x, x / 0))
    assert (ops.FloatStatus()(x).tolist(), ops.FloatStatus()(x / 0).tolist()) == ([0], [1])


def wrap_with_float_status(function):
    def call(x):
        _ = x * x * x
        status = ops.NPUAllocFloatStatus()()
        ops.NPUClearFloatStatus()(status)
        result = function(x)
        ops.NPUGetFloatStatus()(ops.depend(status, result))
        return status.sum()

    return call


@pytest.mark.parametrize("compile", [lambda f: f, ms.jit], ids=["eager", "compiled"])
@pytest.mark.parametrize(
    "function",
    [
        lambda x: 1 / (x * x),
        ms.jit(lambda x: x * x),
        ms.grad(lambda x: (x * x).clamp(0, 1)),
        ms.vmap(ops.square),
    ],
    ids=["masked by a later op", "in a compiled call", "in a gradient", "in vmap"],
)
def test_float_status_reports_overflow_since_last_clear(compile, function):
    call = compile(wrap_with_float_status(function))
    overflow_flags = [float(call(Tensor([value], ms.float16))) > 0 for value in (100, 300, 100)]
    assert overflow_flags == [False, True, False]
    assert not overflow.status_tensors, "later code is still checked for overflow"


def test_float_status_persists_across_compiled_calls():
    status, square = ops.NPUAllocFloatStatus()(), ms.jit(ops.square)
    clear, get = ms.jit(ops.NPUClearFloatStatus()), ms.jit(ops.NPUGetFloatStatus())
    for value, expected in ((300, 8), (2, 0)):
        clear(status)
        square(Tensor(value, ms.float16))
        get(status)
        assert status.sum() == expected


@pytest.mark.parametrize("mode", [ms.GRAPH_MODE, ms.PYNATIVE_MODE])
def test_label_out_of_range_raises_although_the_step_is_skipped(mode):
    ms.set_context(mode=mode)
    net = make_network()
    step = amp.build_train_network(net, OPTIMIZERS["momentum"](net), nn.CrossEntropyLoss(), "O2")
    with pytest.raises(ms.functional.OutOfRangeError):
        step(Tensor(X), Tensor(LABELS + 100))[0].asnumpy()
