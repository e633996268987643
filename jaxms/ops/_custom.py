"""An operator that calls a NumPy function."""

from collections.abc import Callable, Sequence

import jax
import numpy as np

from jaxms.core.runtime import dtypes
from jaxms.core.tensor import Tensor
from jaxms.core.tensor.boundary import (
    to_array,
    wrap_if_array,
)
from jaxms.core.transforms import custom_bprop
from jaxms.ops._primitive import Primitive
from jaxms.typing import DTypeLike, PyTree


class Custom(Primitive):
    """Calls `func` on the host with NumPy arrays, also from compiled code.

    Args:
        out_shape: The output's shape, a tuple of shapes, or a function of the inputs' shapes.
        out_dtype: The same for dtypes. Both default to those of the first input.
        func_type: Must be "pyfunc": the other types are kernels for MindSpore's runtime.
        bprop: `bprop(*inputs, out, dout)` returns the gradients of the inputs.
        reg_info: Must be None: it registers a kernel with MindSpore's runtime.
    """

    def __init__(
        self,
        func: Callable[..., np.ndarray | Sequence[np.ndarray]],
        out_shape: Sequence[int] | Sequence[Sequence[int]] | Callable[..., PyTree] | None = None,
        out_dtype: DTypeLike | Sequence[DTypeLike] | Callable[..., PyTree] | None = None,
        func_type: str = "pyfunc",
        bprop: Callable[..., Sequence[Tensor]] | None = None,
        reg_info: None = None,
    ) -> None:
        self._validator.check_supported("func_type", func_type, "pyfunc")
        self._validator.check_supported("reg_info", reg_info, None)
        self.func, self.out_shape, self.out_dtype, self.bprop = func, out_shape, out_dtype, bprop

    def __call__(self, *inputs: Tensor) -> Tensor | tuple[Tensor, ...]:
        if self.bprop is None:
            return self._run_forward(*inputs)
        return custom_bprop.run_with_bprop(self._run_forward, self.bprop, [], inputs)

    def _run_forward(self, *inputs: Tensor) -> Tensor | tuple[Tensor, ...]:
        shapes = _infer_output_metadata(self.out_shape, [x.shape for x in inputs])
        output_dtypes = _infer_output_metadata(self.out_dtype, [x.dtype for x in inputs])
        has_multiple_outputs = isinstance(output_dtypes, tuple | list)
        if not has_multiple_outputs:
            shapes, output_dtypes = [shapes], [output_dtypes]
        output_specs = [
            jax.ShapeDtypeStruct(shape, dtypes.to_dtype(dtype).dtype)
            for shape, dtype in zip(shapes, output_dtypes, strict=True)
        ]
        # A host callback narrows 64-bit values.
        for name, values in (("inputs", [x.dtype for x in inputs]), ("out_dtype", output_dtypes)):
            if any(map(dtypes.is_64_bit, values)):
                raise self._validator.make_error(
                    TypeError, name, "narrower than 64-bit dtypes", values
                )

        def call_on_host(*arrays: jax.Array) -> list[np.ndarray]:
            outputs = self.func(*map(np.array, arrays))
            pairs = zip(outputs if has_multiple_outputs else [outputs], output_specs, strict=True)
            return [np.asarray(output, spec.dtype) for output, spec in pairs]

        outputs = jax.pure_callback(
            call_on_host, output_specs, *map(to_array, inputs), vmap_method="sequential"
        )
        tensors = tuple(map(wrap_if_array, outputs))
        return tensors if has_multiple_outputs else tensors[0]


class PyFunc(Primitive):
    """Calls `fn` on NumPy arrays, and returns a tuple of Tensors of `out_types` and `out_shapes`.

    `fn` runs on every call, so compiled code that uses it runs on the tape. `stateful` is a hint.
    """

    def __init__(
        self,
        fn: Callable[..., PyTree],
        in_types: Sequence[DTypeLike],
        in_shapes: Sequence[Sequence[int]],
        out_types: Sequence[DTypeLike],
        out_shapes: Sequence[Sequence[int]],
        stateful: bool = True,
    ) -> None:
        self._validator.check_equal("len(in_shapes)", len(in_shapes), len(in_types))
        self._validator.check_equal("len(out_shapes)", len(out_shapes), len(out_types))
        self.fn, self.in_types, self.in_shapes = fn, in_types, in_shapes
        self.out_types, self.out_shapes = out_types, out_shapes

    def __call__(self, *args: Tensor) -> tuple[Tensor, ...]:
        self._validator.check_equal("len(args)", len(args), len(self.in_types))
        results = self.fn(*map(np.array, args))
        results = results if isinstance(results, tuple) else (results,)[: len(self.out_types)]
        specs = zip(results, self.out_types, self.out_shapes, strict=True)
        return tuple(Tensor(np.reshape(x, shape), dtype) for x, dtype, shape in specs)


def _infer_output_metadata(declared: PyTree, input_metadata: Sequence[object]) -> PyTree:
    """Resolve `out_shape` or `out_dtype`, given the shapes or dtypes of the inputs."""
    if declared is None:
        return input_metadata[0]
    return declared(*input_metadata) if callable(declared) else declared
