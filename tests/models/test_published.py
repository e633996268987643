"""Third-party models and weights. Each test is skipped if its prerequisites are missing."""

import importlib.util
import os
import pathlib
import subprocess
import sys

import numpy as np
import pytest

from jaxms import Tensor, jit, models
from tests.helpers import FASHION_MNIST

pytestmark = pytest.mark.slow
SCRIPT_DIRECTORY = pathlib.Path(__file__).with_name("published")
# One model from each of mindcv's 52 families, as name[:image size]. The default size is 224.
MINDCV_MODELS = [
    "BiT_resnet50:64",
    "cait_xxs24_224",
    "cmt_tiny:160",
    "coat_lite_tiny",
    "convit_tiny",
    "convnext_tiny:64",
    "crossvit_9",
    "densenet121:64",
    "dpn92:64",
    "edgenext_xx_small:256",
    "efficientnet_b0:64",
    "ghostnet_050:64",
    "googlenet",
    "halonet_50t:256",
    "hrnet_w32:64",
    "inception_v3:299",
    "inception_v4:96",
    "mae_b_16_224_finetune",
    "mixnet_s",
    "mlp_mixer_s_p32",
    "mnasnet_050:64",
    "mobilenet_v1_025:64",
    "mobilenet_v2_035_96:96",
    "mobilenet_v3_small_075:64",
    "mobilevit_xx_small:256",
    "nasnet_a_4x1056",
    "pit_ti",
    "pnasnet",
    "poolformer_s12:64",
    "pvt_tiny",
    "pvt_v2_b0",
    "regnet_x_200mf:64",
    "repmlp_t224",
    "repvgg_a0:64",
    "res2net50:64",
    "resnest14:64",
    "resnet18:64",
    "resnetv2_50:64",
    "rexnet_09:64",
    "seresnet18:64",
    "shufflenet_v1_g3_05:64",
    "shufflenet_v2_x0_5:64",
    "skresnet18:64",
    "squeezenet1_1:64",
    "swin_tiny",
    "swinv2_tiny_window8:256",
    "vgg11",
    "visformer_tiny",
    "vit_b_32_224",
    "volo_d1",
    "xception:96",
    "xcit_tiny_12_p16_224",
]
MINDYOLO_MODELS = ["yolov3", "yolov5", "yolov7", "yolov8", "yolov10", "yolov11", "yolox"]
UNSUPPORTED_BY_MINDSPORE = ("halonet", "pvt_tiny", "rexnet", "volo")


def require_interpreter(variable, *packages):
    """Return the interpreter in environment `variable`. Skip if it or a package is missing."""
    if variable not in os.environ or not all(map(importlib.util.find_spec, packages)):
        pytest.skip(f"requires {variable} and {packages}: see docs/architecture.md")
    return os.environ[variable]


def run_command(*command):
    result = subprocess.run(list(map(str, command)), capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr


@pytest.mark.parametrize("name", MINDCV_MODELS + MINDYOLO_MODELS)
def test_published_network_matches_mindspore_logits_and_trains(tmp_path, name):
    mindspore = require_interpreter(
        "MINDSPORE_PYTHON", "mindyolo" if name in MINDYOLO_MODELS else "mindcv"
    )
    if not name.startswith(UNSUPPORTED_BY_MINDSPORE):
        run_command(mindspore, SCRIPT_DIRECTORY / "networks.py", "record", tmp_path, name)
    run_command(
        sys.executable,
        "-m",
        "jaxms",
        "run",
        SCRIPT_DIRECTORY / "networks.py",
        "compare",
        tmp_path,
        name,
    )


@pytest.mark.skipif(not FASHION_MNIST.exists(), reason="requires Debian's dataset-fashion-mnist")
def test_mindcv_training_pipeline_converges():
    if not importlib.util.find_spec("mindcv"):
        pytest.skip("requires mindcv")
    run_command(
        sys.executable, "-m", "jaxms", "run", SCRIPT_DIRECTORY / "training.py", FASHION_MNIST
    )


@pytest.mark.parametrize(
    ("repository", "make_network", "inputs"),
    [
        (
            "openai-community/gpt2",
            models.GPT2,
            np.random.default_rng(0).integers(50257, size=(2, 24)),
        ),
        (
            "timm/resnet50.a1_in1k",
            models.resnet50,
            np.random.default_rng(0).random((2, 3, 224, 224), np.float32),
        ),
    ],
    ids=["gpt2", "resnet50"],
)
def test_published_weights_match_pytorch_logits(tmp_path, repository, make_network, inputs):
    torch = require_interpreter("TORCH_PYTHON", "huggingface_hub")
    from huggingface_hub import hf_hub_download

    weights = hf_hub_download(repository, "model.safetensors")
    np.save(tmp_path / "inputs.npy", inputs)
    run_command(torch, SCRIPT_DIRECTORY / "pytorch.py", repository, weights, tmp_path)
    logits = jit(models.load_published(make_network(), weights))(Tensor(inputs))
    np.testing.assert_allclose(logits, np.load(tmp_path / "logits.npy"), rtol=0, atol=1e-3)


def test_checkpoints_are_interchangeable_with_mindspore(tmp_path):
    mindspore, script = require_interpreter("MINDSPORE_PYTHON"), SCRIPT_DIRECTORY / "checkpoints.py"
    run_command(sys.executable, "-m", "jaxms", "run", script, "save", tmp_path)
    run_command(mindspore, script, "load", tmp_path)
    run_command(mindspore, script, "save", tmp_path)
    run_command(sys.executable, "-m", "jaxms", "run", script, "load", tmp_path)
