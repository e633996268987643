"""MindSpore's names and import paths, `jaxms check`, and control flow on values."""

import functools
import importlib
import inspect
import json
import textwrap

import numpy as np
import pytest

import jaxms as ms
from jaxms import Tensor, nn, ops
from jaxms.cli import main
from jaxms.compat import aliases
from tests.helpers import DATA_DIRECTORY, run_python

REQUIRED_NAMES_PATH = DATA_DIRECTORY / "required-names.txt"


def test_every_required_name_exists():
    lines = (
        line
        for line in REQUIRED_NAMES_PATH.read_text("utf-8").splitlines()
        if not line.startswith("#")
    )
    missing = []
    for name in " ".join(lines).split():
        try:
            functools.reduce(getattr, name.split("."), nn if name.startswith("Cell.") else ms)
        except AttributeError:
            missing.append(name)
    assert not missing


def test_every_path_imports_and_gives_the_same_objects():
    for path, sources in aliases.SOURCES_BY_PATH.items():
        module, source = importlib.import_module(path), importlib.import_module(sources[0])
        names = [k for k, v in vars(source).items() if callable(v) and not k.startswith("_")]
        names = [name for name in names if f"{path}.{name}" not in aliases.SOURCES_BY_PATH]
        names = [name for name in names if name not in aliases.PATH_OVERRIDES.get(path, ())]
        assert names and all(getattr(module, name) is vars(source)[name] for name in names)


def test_missing_name_error_suggests_the_closest_match(tmp_path):
    with pytest.raises(AttributeError, match=r"does not have 'mindspore.nn.Conv4d' yet.*'Conv\dd'"):
        _ = nn.Conv4d
    (tmp_path / "script.py").write_text("from mindspore.ops.operations import BatchMatmul")
    assert (
        "nearest that it has is 'BatchMatMul'"
        in run_python("-m", "jaxms", "run", tmp_path / "script.py").stderr
    )


def test_a_users_optimizer_can_use_mindspores_helpers():
    from jaxms._checkparam import Rel, Validator, check_bool
    from jaxms.parallel._utils import _get_device_num, _get_gradients_mean

    from jaxms.ops import _selected_ops

    assert (_get_device_num(), _get_gradients_mean(), check_bool(True)) == (1, False, True)
    assert _selected_ops.ApplyMomentum is ops.ApplyMomentum
    with pytest.raises(TypeError, match="'Mine', 'momentum' must be float"):
        Validator.check_value_type("momentum", 1, [float], "Mine")
    with pytest.raises(ValueError, match=r"'beta' must be in \[0, 1\)"):
        Validator.check_float_range(1.0, 0, 1, Rel.INC_LEFT, "beta")


def test_operations_identity_is_the_operator_class():
    assert ms.ops.operations.identity()(Tensor([1.0])).tolist() == [1]
    assert ms.ops.functional.identity(Tensor([1.0])).tolist() == [1]


def test_composite_matmul_casts_the_product():
    product = ms.ops.composite.matmul(Tensor([[1.0, 2.0]]), Tensor([[3.0], [4.0]]), ms.float16)
    assert (product.dtype, product.tolist()) == (ms.float16, [[11]])


def test_check_number_range_takes_the_argument_orders_of_2x_and_1x():
    checks = ms._checkparam
    assert checks.check_number_range(1, 0, 2, checks.INC_BOTH, int) == 1
    assert checks.check_number_range("beta", 0.5, 0, 1, checks.INC_LEFT, "Mine") == 0.5
    with pytest.raises(TypeError, match="'beta' must be float"):
        checks.check_number_range(1, 0, 2, checks.INC_BOTH, float, "beta")
    for arguments in (
        (1.0, 0, 1, checks.INC_LEFT, float, "beta", "Mine"),
        ("beta", 1.0, 0, 1, checks.INC_LEFT, "Mine"),
    ):
        with pytest.raises(ValueError, match=r"'Mine', 'beta' must be in \[0, 1\)"):
            checks.check_number_range(*arguments)
    with pytest.raises(ValueError, match="'beta' must be > 2"):
        checks.check_number("beta", 1, 2, checks.GT, "Mine")


def test_row_tensor_stores_its_fields_and_passes_through_jit():
    rows = ms.RowTensor(Tensor([0]), Tensor([[1.0, 2.0]]), shape=(3, 2))
    result = ms.jit(lambda rows: ms.RowTensor(row_tensor=rows))(rows)
    assert (result.values.tolist(), result.dense_shape) == ([[1, 2]], (3, 2))
    with pytest.raises(TypeError, match="only one of"):
        ms.RowTensor(shape=(3, 2), dense_shape=(4, 2))


SOURCE = """\
    import mindspore as ms, mindspore.nn as nn
    import mindspore.absent_module as absent
    from mindspore.ops import operations as P, Unheard
    from torch import nn as other
    from .mindspore import anything
    raise SystemExit("never run")
    _ = nn.Conv2d(1, 1, 1), other.Missing, P.TensorAdd(), ms.float32.itemsize, records.FileWriter
    wrong = ms.nn.Conv4d(1).weight
    F = ms.ops.functional

    def build(nn, x):
        return nn.Shadowed, F.absent(x), "ms.nn.InAString"
"""


def test_check_lists_the_missing_names_without_running_the_code(tmp_path, capsys):
    (tmp_path / "net.py").write_text(textwrap.dedent(SOURCE), "utf-8-sig")
    (tmp_path / "fine.py").write_bytes(
        "# coding: gbk\r\n# 网络\r\nimport mindspore.dataset".encode("gbk")
    )
    assert main(["check", "--json", str(tmp_path)]) == 1
    findings = json.loads(capsys.readouterr().out)
    assert {row["file"] for row in findings} == {str(tmp_path / "net.py")}
    assert [(row["line"], row["name"]) for row in findings] == [
        (2, "mindspore.absent_module"),
        (3, "mindspore.ops.Unheard"),
        (8, "mindspore.nn.Conv4d"),
        (12, "mindspore.ops.functional.absent"),
    ]
    assert main(["check", str(tmp_path / "fine.py")]) == 0
    (tmp_path / "fine.py").write_text("print 'old'")
    assert (
        main(["check", str(tmp_path / "fine.py")]) == main(["check", str(tmp_path / "none")]) == 2
    )
    assert "fine.py" in capsys.readouterr().err


@pytest.mark.filterwarnings("ignore::jaxms.EagerFallbackWarning")
def test_value_dependent_control_flow_has_correct_gradients(any_mode):
    class Doubling(nn.Cell):
        def __init__(self):
            super().__init__()
            self.factor = ms.Parameter(2.0)

        def construct(self, x):
            while x.abs() < 10:
                x = x * self.factor
            return x if x > 0 else -3 * x

    net = Doubling()
    for run in (
        ms.value_and_grad(net, 0, net.factor),
        ms.jit(ms.value_and_grad(net, 0, net.factor)),
    ):
        for x, expected in ((3.0, (12, 4, 12)), (-1.0, (48, -48, 96)), (20.0, (20, 1, 0))):
            y, gradients = run(Tensor(x))
            np.testing.assert_array_equal([y, *gradients], expected)


def test_a_cell_may_have_an_argument_named_cls():
    class Loss(nn.Cell):
        def __init__(self, box=1, cls=2, **others):
            super().__init__()
            self.arguments = box, cls, others

    assert Loss(cls=3, obj=4).arguments == (1, 3, {"obj": 4})


def test_pad_takes_the_pairs_of_1x():
    x, pairs = np.ones((2, 3), np.float32), ((1, 0), (0, 2))
    for padded in (ms.ops.pad(ms.Tensor(x), pairs), ms.ops.pad(ms.Tensor(x), paddings=pairs)):
        np.testing.assert_array_equal(padded, np.pad(x, pairs))


def test_a_transposed_convolution_takes_a_half_precision_kernel():
    x, weight = ms.Tensor([[[[1.0, 2.0]]]]), ms.Tensor([[[[1, 3]]]], ms.float16)
    y = ms.ops.Conv2DTranspose(1, (1, 2))(x, weight, (1, 1, 1, 3))
    assert (y.dtype, y.ravel().tolist()) == (ms.float32, [1, 5, 6])


@pytest.mark.parametrize(
    ("invalid_call", "message"),
    [
        (lambda: ms.ops.Relu, "nearest that it has is 'ReLU'"),
        (lambda: ms.Model(ms.nn.ReLU(), ms.nn.MSELoss), "an instance, not a class"),
        (
            lambda: ms.nn.WithLossCell(abs, max)(1, 2, 3),
            "two columns.*it has 3",
        ),
        (lambda: ms.nn.Conv2d(3, 1, 1)(ms.ops.ones((1, 8, 8, 3))), "has 8.*read as NCHW"),
        (lambda: ms.optim.thor(max, 0.01), "'sample_batch' and then 'learning_rate'"),
    ],
)
def test_common_usage_errors_have_specific_messages(invalid_call, message):
    with pytest.raises((AttributeError, TypeError, ValueError), match=message):
        invalid_call()


def test_interpolate_shows_the_signature_of_2x_and_takes_that_of_1x():
    assert "sizes" not in inspect.signature(ms.ops.interpolate).parameters
    x = ms.Tensor([[[[0.0, 3.0]]]])
    for legacy_arguments in ({"sizes": (1, 4)}, {"scales": (1.0, 1.0, 1.0, 2.0)}):
        y = ms.ops.interpolate(x, roi=None, mode="bilinear", **legacy_arguments)
        np.testing.assert_allclose(y.ravel(), [0, 1, 2, 3], atol=1e-6)
    with pytest.raises(TypeError, match="antialias"):
        ms.ops.interpolate(x, (1, 4), antialias=True)


def test_argument_passed_under_two_aliases_is_rejected():
    x = ms.Tensor([[[[0.0, 4.0]]]])
    y = ms.ops.interpolate(x, sizes=(1, 4), mode="bilinear", align_corners=False, roi=None)
    np.testing.assert_allclose(y.ravel(), [0, 1, 3, 4], atol=1e-6)
    legacy_arguments = {"coordinate_transformation_mode": "half_pixel"}
    for call in (
        lambda: ms.ops.interpolate(x, (1, 4), align_corners=True, **legacy_arguments),
        lambda: ms.ops.interpolate(x, (1, 4), sizes=(1, 8)),
        lambda: ms.ops.pad(x, (1, 1), paddings=(2, 2)),
        lambda: ms.ops.ReLU().shard(((1,),), strategy=((2,),)),
    ):
        with pytest.raises(TypeError, match="give only one of"):
            call()


def test_transposed_convolution_rejects_non_array_input():
    with pytest.raises(TypeError):
        ops.Conv2DTranspose(1, 1)(None, ops.ones((1, 1, 1, 1)), (1, 1, 2, 2))
