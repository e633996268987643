"""Save, or load and compare, in either framework: python checkpoints.py save|load DIRECTORY"""

import sys

import mindspore as ms
import numpy as np

DTYPES = "bool int8 int16 int32 int64 uint8 uint16 uint32 uint64 float16 float32 float64"
rng = np.random.RandomState(0)
ARRAYS = {name: rng.uniform(0, 100, (2, 3)).astype(name) for name in DTYPES.split()}
ARRAYS |= {"标量": np.array(np.pi), "sliced": rng.randint(256, size=(2**29 + 8,), dtype=np.uint8)}

stage, directory = sys.argv[1:]
for format in ("ckpt", "safetensors"):
    path = f"{directory}/values.{format}"
    if stage == "save":
        entries = [{"name": name, "data": ms.Tensor(x)} for name, x in ARRAYS.items()]
        ms.save_checkpoint(entries, path, crc_check=True, format=format)
    else:
        loaded = ms.load_checkpoint(path, crc_check=True, format=format)
        for name, x in ARRAYS.items():
            np.testing.assert_array_equal(loaded[name].asnumpy(), x, strict=True)
