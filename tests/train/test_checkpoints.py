"""Checkpoints: MindSpore's files, corrupt files, name matching, and resuming."""

import textwrap

import numpy as np
import pytest

import jaxms as ms
from jaxms import Parameter, Tensor, nn
from jaxms.train import CheckpointError
from tests.helpers import DATA_DIRECTORY, run_python, strip_crc
from tests.parallel.helpers import X, get_shard_shape, make_two_layer_network, run_training

FORMATS = ("ckpt", "safetensors", "orbax")


class LeNet(nn.Cell):
    def __init__(self):
        super().__init__()
        self.conv1, self.bn1 = nn.Conv2d(1, 3, 3), nn.BatchNorm2d(3)
        self.conv2, self.bn2 = (
            nn.Conv2d(3, 4, 3, pad_mode="valid", has_bias=True),
            nn.BatchNorm2d(4),
        )
        self.fc1, self.fc2 = nn.Dense(16, 8, activation="relu"), nn.Dense(8, 10)
        self.pool = nn.SequentialCell(nn.ReLU(), nn.MaxPool2d(2, 2))

    def construct(self, x):
        x = self.pool(self.bn2(self.conv2(self.pool(self.bn1(self.conv1(x))))))
        return self.fc2(self.fc1(x.flatten(start_dim=1)))


def get_bits(source):
    source = source.parameters_dict() if isinstance(source, nn.Cell) else source
    return {
        k: v if isinstance(v, str) else (str(v.dtype), v.shape, v.asnumpy().tobytes())
        for k, v in source.items()
    }


@pytest.mark.parametrize("file_name", ["dtypes.ckpt", "lenet_crc.ckpt", "lenet_momentum.ckpt"])
def test_mindspore_checkpoint_is_saved_back_byte_for_byte(file_name, tmp_path):
    loaded = ms.load_checkpoint(DATA_DIRECTORY / file_name)
    assert all(isinstance(value, Parameter | str) for value in loaded.values())
    ms.save_checkpoint(loaded, tmp_path / "copy", crc_check="crc" in file_name)
    expected = strip_crc((DATA_DIRECTORY / file_name).read_bytes())
    assert strip_crc((tmp_path / "copy.ckpt").read_bytes()) == expected


def test_step_after_a_mindspore_checkpoint_matches_mindspore():
    net, recorded = LeNet(), np.load(DATA_DIRECTORY / "lenet_io.npz")
    optimizer = nn.Momentum(net.trainable_params(), 1.0, 0.0)
    step = nn.TrainOneStepCell(nn.WithLossCell(net, nn.CrossEntropyLoss()), optimizer)
    missing_names, unused_keys = ms.load_param_into_net(
        step, ms.load_checkpoint(DATA_DIRECTORY / "lenet_momentum.ckpt")
    )
    assert (missing_names, unused_keys) == ([], ["epoch_num", "lr", "best", "note"])
    np.testing.assert_allclose(net(recorded["x"]), recorded["eval_logits"], atol=1e-5)
    loss = step.set_train()(Tensor(recorded["x"]), Tensor(recorded["labels"]))
    np.testing.assert_allclose(loss, recorded["next_loss"], rtol=1e-5)
    for name, parameter in net.parameters_dict().items():
        np.testing.assert_allclose(parameter, recorded[f"next.{name}"], atol=1e-5, err_msg=name)


@pytest.mark.parametrize("format", FORMATS)
def test_all_dtypes_and_names_round_trip(tmp_path, format):
    saved = ms.load_checkpoint(DATA_DIRECTORY / "dtypes.ckpt") | ms.load_checkpoint(
        DATA_DIRECTORY / "chinese_names.ckpt"
    )
    saved |= {"a/b": Tensor(X).T, "note": "héllo"}
    for _ in range(2):
        ms.save_checkpoint(saved, tmp_path / "new" / "state", crc_check=True, format=format)
    assert get_bits(ms.load_checkpoint(tmp_path / "new" / "state", format=format)) == get_bits(
        saved
    )
    assert len(list((tmp_path / "new").iterdir())) == 1
    selected = ms.load_checkpoint(
        tmp_path / "new" / "state",
        specify_prefix="uint",
        filter_prefix=["uint8"],
        choice_func=lambda n: "16" not in n,
        format=format,
    )
    assert sorted(selected) == ["uint32", "uint64"]


@pytest.mark.parametrize(
    ("file_name", "corrupt", "message"),
    [
        ("lenet_bn.ckpt", lambda data: b"", "empty"),
        ("lenet_bn.ckpt", lambda data: data[:-5], "truncated"),
        ("lenet_crc.ckpt", lambda data: data[:100] + b"?" + data[101:], "CRC"),
        ("lenet_st.safetensors", lambda data: data[:-5], "incomplete|not fully covered"),
    ],
)
def test_corrupt_file_is_named_and_leaves_the_network_unchanged(
    tmp_path, file_name, corrupt, message
):
    path, net = tmp_path / file_name, LeNet()
    path.write_bytes(corrupt((DATA_DIRECTORY / file_name).read_bytes()))
    before = get_bits(net)
    with pytest.raises(CheckpointError, match=message) as caught:
        ms.load_checkpoint(path, net)
    assert str(path) in str(caught.value) and get_bits(net) == before


@pytest.mark.parametrize(
    ("call", "name"),
    [
        (lambda: ms.load_checkpoint("net", dec_key=b"secret"), "dec_key"),
        (lambda: ms.save_checkpoint(nn.Dense(1, 1), "net", enc_key=b"secret"), "enc_key"),
        (lambda: ms.CheckpointConfig(enc_key=b"secret"), "enc_key"),
        (lambda: ms.load_checkpoint("net", remove_redundancy=True), "remove_redundancy"),
        (lambda: ms.load_param_into_net(nn.ReLU(), {}, False, True), "remove_redundancy"),
        (lambda: ms.CheckpointConfig(remove_redundancy=True), "remove_redundancy"),
    ],
)
def test_unsupported_argument_is_named(call, name):
    with pytest.raises(NotImplementedError, match=f"'{name}'") as caught:
        call()
    assert "secret" not in str(caught.value)


def test_sigkill_during_a_save_preserves_the_previous_file(tmp_path):
    path = tmp_path / "net.ckpt"
    ms.save_checkpoint({"w": Tensor(X)}, path)
    code = """
        import os, sys, jaxms
        class KillOnRead(jaxms.Tensor):
            def __array__(self, *args, **kwargs):
                os.kill(os.getpid(), 9)
        jaxms.save_checkpoint({"first": jaxms.ops.ones(10**6), "last": KillOnRead(1)}, sys.argv[1])
    """
    assert run_python("-c", textwrap.dedent(code), path).returncode == -9
    np.testing.assert_array_equal(ms.load_checkpoint(path)["w"], X)


def make_parameters(**shapes):
    return {
        name.replace("__", "."): Parameter(np.full(shape, 7, np.float32))
        for name, shape in shapes.items()
    }


@pytest.mark.parametrize(
    ("stored", "error", "message"),
    [
        (make_parameters(weight=(2, 3), bias=(3,)), RuntimeError, r"'bias' has shape \(3,\)"),
        (make_parameters(weight=(3, 2)), RuntimeError, "has shape"),
        (
            make_parameters(weight=(2, 3)) | {"bias": Parameter(np.int32([1, 2]))},
            RuntimeError,
            "int32",
        ),
        (make_parameters(kernel=(2, 3)), ValueError, "no name matches.*weight.*kernel"),
        (
            make_parameters(moments__weight=(2, 3), moments__bias=(2,)),
            ValueError,
            "no name matches",
        ),
        (make_parameters(a__weight=(2, 3), b__weight=(2, 3)), ValueError, "no name matches"),
    ],
)
def test_incompatible_checkpoint_leaves_the_network_unchanged(stored, error, message):
    net = nn.Dense(3, 2)
    before = get_bits(net)
    with pytest.raises(error, match=message):
        ms.load_param_into_net(net, stored)
    assert get_bits(net) == before


@pytest.mark.parametrize("prefix", ["moments", "velocity"])
def test_partial_load_warns_and_ignores_optimizer_state(caplog, prefix):
    net, stored = (
        nn.Dense(3, 2),
        make_parameters(bias=(2,), **{f"{prefix}__weight": (2, 3), f"{prefix}__bias": (2,)}),
    )
    assert ms.load_param_into_net(net, stored)[0] == ["weight"]
    assert "weight" in caplog.text and (net.weight != 7).all() and (net.bias == 7).all()


def test_names_match_under_a_prefix_unless_strict():
    net, stored = nn.Dense(3, 2), make_parameters(net__weight=(2, 3), net__bias=(2,))
    stored["moments.net.weight"] = Parameter(np.zeros((2, 3), np.float32))
    assert ms.load_param_into_net(net, stored) == ([], ["moments.net.weight"])
    assert (net.weight == 7).all()
    with pytest.raises(ValueError, match="no name matches"):
        ms.load_param_into_net(net, stored, strict_load=True)


RESUME_SCRIPT = """
import sys, numpy as np, jaxms as ms
from jaxms import nn

def make_train_step(name, seed):
    ms.set_seed(seed)
    net = nn.SequentialCell(nn.Dense(4, 8), nn.BatchNorm1d(8), nn.Dropout(p=0.3), nn.Dense(8, 4))
    rates = np.linspace(0.05, 0.01, 10)
    if name == "thor":
        optimizer = nn.thor(net, rates, 0.03, 0.9, batch_size=8, frequency=3)
    else:
        optimizer = nn.Momentum(net.trainable_params(), rates, 0.9)
    return nn.TrainOneStepCell(nn.WithLossCell(net, nn.MSELoss()), optimizer).set_train()

def train_and_save(step, path):
    x = ms.Tensor(np.random.default_rng(0).standard_normal((8, 4)), ms.float32)
    for _ in range(5):
        step(x, x)
    ms.save_checkpoint(step, path)

for name, suffix in (("momentum", "ckpt"), ("thor", "safetensors")):
    step = make_train_step(name, len(sys.argv))
    if len(sys.argv) == 1:
        train_and_save(step, f"{name} 5.{suffix}")
    else:
        ms.load_checkpoint(f"{name} 5.{suffix}", step)
    train_and_save(step, f"{name} 10 {len(sys.argv)}")
"""


def test_resuming_in_a_new_process_equals_an_uninterrupted_run(tmp_path):
    for arguments in ((), ("resume",)):
        result = run_python("-c", RESUME_SCRIPT, *arguments, cwd=tmp_path)
        assert result.returncode == 0, result.stderr
    for name in ("momentum", "thor"):
        uninterrupted, resumed = (ms.load_checkpoint(tmp_path / f"{name} 10 {n}") for n in (1, 2))
        assert get_bits(uninterrupted) == get_bits(resumed) and uninterrupted["global_step"] == 10


@pytest.mark.parametrize("format", ["ckpt", "orbax"])
@pytest.mark.several_devices
def test_checkpoint_from_8_devices_resumes_on_2(tmp_path, format):
    def train_on_devices(device_count, step_count):
        def make_network():
            net = make_two_layer_network()
            net[0].matmul.shard(((1, 1), (device_count, 1)))
            return nn.WithLossCell(net, nn.MSELoss())

        return run_training(
            make_network,
            (X, X),
            step_count,
            parallel_mode="semi_auto_parallel",
            device_num=device_count,
        )[1]

    step = train_on_devices(8, 2)
    ms.save_checkpoint(step, tmp_path / "state", format=format)
    expected = [float(step(Tensor(X), Tensor(X))) for _ in range(2)]
    for warmup_step_count in (0, 1):
        step = train_on_devices(2, warmup_step_count)
        ms.load_checkpoint(tmp_path / "state", step, format=format)
        np.testing.assert_allclose([step(Tensor(X), Tensor(X)) for _ in range(2)], expected, 1e-5)
        assert get_shard_shape(step.weights[0]) == (8, 4)
