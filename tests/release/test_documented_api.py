"""Programs that follow the user docs of jaxms 0.1.0 keep working.

`programs/` and `public_names.txt` are frozen copies from those docs. Do not update them.
"""

import functools
import inspect
import pathlib
import runpy

import numpy as np
import pytest

import jaxms
from jaxms import Tensor, cli, nn, ops

DIRECTORY = pathlib.Path(__file__).parent
PUBLIC_NAMES = dict(
    section.split(":") for section in (DIRECTORY / "public_names.txt").read_text().split("\n\n")
)
# The keywords that the docs name and MindSpore 2.10 does not have in that function.
DOCUMENTED_KEYWORDS = {
    "Parameter.set_data": "slice_shape",
    "Tensor.repeat": "axis",
    "dataset.Dataset.batch": "num_parallel_workers",
    "dataset.Dataset.map": "cache column_order max_rowsize python_multiprocessing",
    "functional.apply_adam": "corrected numbers",
    "load_checkpoint": "format",
    "nn.Cell.shard": "device level",
    "nn.DistributedGradReducer.construct": "samples",
    "nn.thor.adopt_curvature": "stored",
    "ops.Primitive.shard": "strategy",
    "optim.Refresh": "freeze_below max_interval period",
    "optim.scale_by_thor": "axis_name damping has_aux max_step refresh split_dim",
    "optim.thor": """
        axis_name damping decay_mask has_aux learning_rate loss_fn loss_scale max_step momentum
        refresh sample_batch split_dim use_nesterov weight_decay
    """,
    "save_checkpoint": "format",
}
DOCUMENTED_COMMANDS = [
    "train --data digits --optimizer momentum --epochs 2 --devices 2 --checkpoint run.ckpt",
    "run --devices 8 --processes 2 script.py --epochs 2",
    "check --json my_project",
]


def resolve_path(path):
    return functools.reduce(getattr, path.removeprefix("jaxms").strip(".").split("."), jaxms)


def make_program_case(path):
    marks = [pytest.mark.several_devices] if "device_num=8" in path.read_text("utf-8") else []
    return pytest.param(path, id=path.stem, marks=marks)


PROGRAM_CASES = [make_program_case(path) for path in sorted(DIRECTORY.glob("programs/*.py"))]


@pytest.mark.parametrize("path", PROGRAM_CASES)
def test_program_runs_and_halves_its_loss(path):
    losses = runpy.run_path(str(path))["losses"]
    assert losses[-1] < losses[0] / 2


@pytest.mark.parametrize("path", PUBLIC_NAMES)
def test_public_names_exist(path):
    owner = jaxms if path == "jaxms" else resolve_path(path)
    assert [name for name in PUBLIC_NAMES[path].split() if not hasattr(owner, name)] == []


@pytest.mark.parametrize("path", DOCUMENTED_KEYWORDS)
def test_documented_keywords_are_accepted(path):
    keywords = dict.fromkeys(DOCUMENTED_KEYWORDS[path].split())
    assert inspect.signature(resolve_path(path)).bind_partial(**keywords).arguments


def test_documented_arguments_that_mindspore_lacks_are_honoured():
    matrix, vector = np.float32([[1, 2], [3, 4]]), np.float32([10, 20])
    x, bias = Tensor(matrix), Tensor(vector)
    indices = Tensor([[0], [0]])
    for actual, expected in [
        (ops.matmul(x, x, transpose_b=True), matrix @ matrix.T),
        (ops.bmm(x[None], x[None], True)[0], matrix.T @ matrix),
        (ops.bias_add(x[None, None], bias, "NHWC")[0, 0], matrix + vector),
        (ops.tensor_scatter_update(bias, indices, bias, reduction="add"), [40, 20]),
        (ops.tensor_div(-x, 2, rounding_mode="floor"), -matrix // 2),
        (ops.round(x / 3, 1), [[0.3, 0.7], [1, 1.3]]),
    ]:
        np.testing.assert_allclose(actual.asnumpy(), expected, rtol=1e-6)


def test_cell_list_takes_auto_prefix_by_position():
    assert nn.CellList([nn.Dense(1, 1)], False).trainable_params()[0].name == "weight"


def test_thor_conversion_forwards_model_options():
    network, eval_network = nn.Dense(2, 2), nn.Identity()
    optimizer = nn.thor(network, Tensor([0.1]), Tensor([0.03]), 0.9)
    model = jaxms.ConvertModelUtils().convert_to_thor_model(
        jaxms.Model(network), network, nn.MSELoss(), optimizer, {"mae"}, eval_network=eval_network
    )
    assert model.eval_network is eval_network


@pytest.mark.parametrize("command", DOCUMENTED_COMMANDS)
def test_documented_commands_parse(command):
    assert cli._build_parser().parse_args(command.split()).command == command.split()[0]
