import pathlib
import tempfile

import numpy as np

import jaxms as ms
from jaxms import nn


def make_step():
    net = nn.SequentialCell(nn.Dense(4, 16), nn.Dropout(p=0.1), nn.Dense(16, 1)).set_train()
    return nn.TrainOneStepCell(
        nn.WithLossCell(net, nn.MSELoss()), nn.Adam(net.trainable_params(), 0.02)
    )


path, x = (
    pathlib.Path(tempfile.mkdtemp(), "run.ckpt"),
    ms.Tensor(np.random.randn(64, 4), ms.float32),
)
step = make_step()
losses = [step(x, x[:, :1]) for _ in range(20)]
ms.save_checkpoint(step, path, append_dict={"epoch_num": 1})

step = make_step()
epoch = int(ms.load_checkpoint(path, step)["epoch_num"])
losses += [step(x, x[:, :1]) for _ in range(20)]  # as if it had never stopped
