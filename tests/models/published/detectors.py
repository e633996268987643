"""Small detectors built from mindyolo's layers and heads. Its wheel has no configuration files."""

from mindyolo import create_model
from mindyolo.utils.config import Config

STRIDES = [8, 16, 32]
ANCHORS = [[10, 13, 16, 30, 33, 23], [30, 61, 62, 45, 59, 119], [116, 90, 156, 198, 373, 326]]
ANCHOR_BASED, ANCHOR_FREE = ["nc", "anchors", "stride"], ["nc", "reg_max", "stride"]
# The stem, the block of each stage, the pooling block and the head's arguments.
ARCHITECTURES = {
    "yolov3": ("ConvNormAct", ("Bottleneck", [32]), ("SP", []), ANCHOR_BASED),
    "yolov5": ("ConvNormAct", ("C3", [32]), ("SPPF", [32, 5]), ANCHOR_BASED),
    "yolov7": ("RepConv", ("RepConv", [32, 3, 1]), ("SPPCSPC", [32]), ANCHOR_BASED),
    "yolov8": ("ConvNormAct", ("C2f", [32, True]), ("SPPF", [32, 5]), ANCHOR_FREE),
    "yolov10": ("SCDown", ("C2fCIB", [128, True, True]), ("PSA", [128]), ANCHOR_FREE),
    "yolov11": ("ConvNormAct", ("C3k2", [128, True]), ("C2PSA", [128]), ANCHOR_FREE),
    "yolox": ("Focus", ("DWC3", [32]), ("SPPF", [32, 5]), ["nc", "stride"]),
}


def create_detector(name):
    stem, block, pool, head_arguments = ARCHITECTURES[name]
    downsample, stage = [-1, 1, "ConvNormAct", [block[1][0], 3, 2]], [-1, 1, *block]
    backbone = [
        [-1, 1, stem, [16, 3, 1 if stem == "Focus" else 2]],
        downsample,
        *[downsample, stage] * 3,
        [-1, 1, *pool],
    ]
    neck = [[-1, 1, "Upsample", [None, 2, "nearest"]], [[-1, 5], 1, "Concat", [1]]]
    config = {
        "backbone": backbone,
        "head": [*neck, [[3, 10, 8], 1, f"YOLO{name[4:].replace('x', 'X')}Head", head_arguments]],
    }
    config |= {"stride": STRIDES, "anchors": ANCHORS, "reg_max": 16, "scale": "n"}
    return create_model(
        name, Config(config | {"depth_multiple": 1, "width_multiple": 1}), num_classes=3
    )
