"""mindcv's training pipeline, from files to a trained model: python training.py DIRECTORY"""

import sys

import mindcv
import mindspore as ms
from mindcv.utils import create_trainer
from mindspore import nn

ms.set_seed(0)
ms.set_context(mode=ms.GRAPH_MODE)


def make_loader(split):
    data = mindcv.create_dataset("mnist", sys.argv[1], split, num_samples=1024)
    transform = mindcv.create_transforms("mnist", image_resize=16)
    return mindcv.create_loader(
        data, 32, True, split == "train", transform=transform, num_classes=10
    )


for optimizer_name, learning_rate, options in (
    ("momentum", 0.05, {}),
    ("adamw", 0.003, {"ema": True, "clip_grad": True}),
    (
        "lion",
        0.001,
        {
            "amp_level": "O2",
            "loss_scale_type": "dynamic",
            "loss_scale": 2.0**18,
            "drop_overflow_update": True,
        },
    ),
    ("adan", 0.01, {"gradient_accumulation_steps": 2}),
    ("nadam", 0.003, {}),
):
    net = nn.SequentialCell(
        nn.Conv2d(1, 8, 3, 2), nn.BatchNorm2d(8), nn.ReLU(), nn.Flatten(), nn.Dense(512, 10)
    )
    trainer_options = {
        "amp_level": "O0",
        "amp_cast_list": None,
        "loss_scale_type": "fixed",
    } | options
    optimizer = mindcv.create_optimizer(
        net.trainable_params(), optimizer_name, lr=learning_rate, weight_decay=1e-4
    )
    trainer = create_trainer(
        net,
        mindcv.create_loss("CE", label_smoothing=0.1),
        optimizer,
        {"accuracy"},
        **trainer_options,
    )
    epochs = 3 * options.get("gradient_accumulation_steps", 1)  # the same number of updates
    trainer.train(epochs, make_loader("train"), dataset_sink_mode=True)
    accuracy = trainer.eval(make_loader("test"))["accuracy"]
    print(optimizer_name, accuracy)
    assert accuracy > 0.7
