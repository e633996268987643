"""Saving and loading: MindSpore's `.ckpt`, safetensors, and Orbax for sharded state."""

from jaxms.formats.errors import CheckpointError
from jaxms.train.checkpoints._conversion import (
    async_ckpt_thread_status,
    ckpt_to_safetensors,
    load_checkpoint_async,
    safetensors_to_ckpt,
)
from jaxms.train.checkpoints._matching import load_param_into_net
from jaxms.train.checkpoints._serialization import load_checkpoint, save_checkpoint
