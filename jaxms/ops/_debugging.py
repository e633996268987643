"""Operators that print or record values, also from compiled code."""

import functools
import itertools
import pathlib
from collections.abc import Callable, Sequence

import jax
import numpy as np

from jaxms.core.tensor import Tensor, printing
from jaxms.core.tensor.boundary import (
    is_array,
    to_array,
)
from jaxms.ops._primitive import Primitive
from jaxms.validation import ArgumentValidator

__all__ = [
    "Assert", "HistogramSummary", "ImageSummary", "Print", "ScalarSummary", "TensorDump",
    "TensorSummary", "print_", "tensordump",
]  # fmt: skip

summaries: dict[str, tuple[str, np.ndarray]] | None = None
"""While a SummaryRecord is open: the plugin and the latest value for each summary name."""


def print_(*input_x: object) -> None:
    """Print each argument on its own line, on every call, also in compiled code."""
    tensors = {i: item for i, item in enumerate(input_x) if is_array(item)}
    tensor_indices = list(tensors)
    lines = ["" if i in tensors else str(item) for i, item in enumerate(input_x)]

    def print_lines(*arrays: np.ndarray) -> None:
        formatted = dict(zip(tensor_indices, map(printing.format_tensor, arrays), strict=True))
        print(*(formatted.get(i, line) for i, line in enumerate(lines)), sep="\n", flush=True)

    _call_on_host(print_lines, list(tensors.values()))


def _call_on_host(function: Callable[..., None], tensors: Sequence[object]) -> None:
    """Call `function` with NumPy arrays. A callback narrows 64-bit values, so they go as uint32."""
    arrays = list(map(to_array, tensors))
    specs = [(x.dtype, x.shape) for x in arrays]

    def decode_and_call(*buffers: jax.Array) -> None:
        pairs = zip(buffers, specs, strict=True)
        function(*(np.asarray(x).ravel().view(dtype).reshape(shape) for x, (dtype, shape) in pairs))

    with jax.enable_x64(True):
        buffers = [jax.lax.stop_gradient(x) for x in arrays]
        buffers = [x.reshape(-1).view(np.uint32) if x.dtype.itemsize > 4 else x for x in buffers]
    jax.debug.callback(decode_and_call, *buffers)


class Print(Primitive):
    """Prints each argument on its own line, on every call, also in compiled code."""

    def __call__(self, *input_x: object) -> None:
        print_(*input_x)


class Assert(Primitive):
    """Raises RuntimeError if `condition` is false, with `summarize` elements of each input."""

    def __init__(self, summarize: int = 3) -> None:
        self.summarize = self._validator.check_int("summarize", summarize)

    def __call__(self, condition: Tensor | bool, input_data: Sequence[Tensor]) -> None:
        if not condition:
            values = [np.asarray(x).ravel()[: self.summarize].tolist() for x in input_data]
            raise RuntimeError(f"assert failed: 'condition' is false, with 'input_data' {values}.")


_dump_counter = itertools.count()


def _save_array(file_name: str, array: np.ndarray) -> None:
    path = pathlib.Path(f"{file_name.removesuffix('.npy')}_{array.dtype}_{next(_dump_counter)}.npy")
    path.parent.mkdir(parents=True, exist_ok=True)
    np.save(path, array.astype(np.float32) if array.dtype.kind == "V" else array)


def tensordump(file_name: str, tensor: Tensor, mode: str = "out") -> None:
    """Save the whole `tensor` as "{file_name}_{dtype}_{count}.npy", also in compiled code."""
    validator = ArgumentValidator("tensordump")
    validator.check_choice("mode", mode, ("in", "out"))
    if not validator.check_type("file_name", file_name, str, "a string"):
        raise validator.make_error(ValueError, "file_name", "a path", file_name)
    _call_on_host(functools.partial(_save_array, file_name), [tensor])


class TensorDump(Primitive):
    """Saves a Tensor as a NumPy file. See `tensordump`."""

    def __init__(self, input_output: str = "out") -> None:
        self.input_output = self._validator.check_choice(
            "input_output", input_output, ("in", "out")
        )

    def __call__(self, file: str, input_x: Tensor) -> None:
        tensordump(file, input_x, self.input_output)


def _store_summary(plugin: str, name: str, value: np.ndarray) -> None:
    if summaries is not None:
        summaries[name] = (plugin, value)


class ScalarSummary(Primitive):
    """Stores a scalar for the next `SummaryRecord.record`."""

    _plugin = "scalar"

    def __call__(self, name: str, value: Tensor) -> None:
        _call_on_host(functools.partial(_store_summary, self._plugin, name), [value])


class TensorSummary(ScalarSummary):
    """Stores a Tensor for the next `SummaryRecord.record`, which writes it as a histogram."""

    _plugin = "tensor"


class HistogramSummary(TensorSummary):
    """Stores a Tensor for a histogram in the next `SummaryRecord.record`."""


class ImageSummary(ScalarSummary):
    """Stores NCHW images for the next `SummaryRecord.record`."""

    _plugin = "image"
