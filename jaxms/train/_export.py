"""Exporting a network's inference pass as StableHLO."""

import os
import pathlib

import jax

from jaxms import nn
from jaxms.core import state
from jaxms.core.state import trees
from jaxms.core.tensor import boundary
from jaxms.formats.files import replace_atomically
from jaxms.functional._kernels.dispatch import use_reference_implementations
from jaxms.typing import PathLike, PyTree, TensorData
from jaxms.validation import ArgumentValidator


def export(net: nn.Cell, *inputs: TensorData, file_name: PathLike, file_format: str) -> None:
    """Write the inference pass, with its weights, as StableHLO bytecode for CPU, CUDA and TPU.

    `file_format` must be "STABLEHLO", and the file gets the suffix `.mlirbc`.
    """
    if file_format.upper() != "STABLEHLO":
        expected = "'STABLEHLO' in jaxms (for other formats, load a saved checkpoint in MindSpore)"
        raise ArgumentValidator("export").make_error(
            NotImplementedError, "file_format", expected, file_format
        )

    def infer(*arrays: jax.Array) -> PyTree:
        outputs = net(*map(boundary.wrap_if_array, arrays))
        return trees.map_leaves(boundary.unwrap_if_tensor, outputs)

    was_training, arrays = net.training, list(map(boundary.to_array, inputs))
    try:
        net.set_train(False)
        needs_x64 = any(x.dtype.itemsize == 8 for x in arrays)
        with state.enable_x64(needs_x64), use_reference_implementations():
            exported = jax.export.export(jax.jit(infer), platforms=("cpu", "cuda", "tpu"))(*arrays)
    finally:
        net.set_train(was_training)
    path = pathlib.Path(os.fspath(file_name).removesuffix(".mlirbc") + ".mlirbc")
    with replace_atomically(path) as temporary_path:
        temporary_path.write_bytes(exported.mlir_module_serialized)
