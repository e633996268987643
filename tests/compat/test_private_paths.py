"""MindSpore's private import paths, its version, and its device and compiler interfaces."""

import importlib
import importlib.metadata
import sys

import pytest

import jaxms as ms
from jaxms import Tensor, nn, ops
from jaxms.compat import aliases, redirect


def test_every_path_imports():
    for path in aliases.SOURCES_BY_PATH:
        assert importlib.import_module(path).__name__ == path


def test_submodule_does_not_hide_the_function_of_its_name():
    from jaxms.common.lazy_inline import lazy_inline
    from jaxms.nn.optim.thor import thor

    assert (
        (ms.common.lazy_inline, nn.optim.thor) == (lazy_inline, thor) == (ms.lazy_inline, nn.thor)
    )


def test_missing_private_name_raises_when_it_is_used():
    from jaxms.ops.auto_generate import Cast, QuantBatchMatmul

    assert Cast is ops.Cast
    assert not hasattr(ops.auto_generate, "QuantBatchMatmul")
    with pytest.raises(NotImplementedError, match=r"auto_generate\.QuantBatchMatmul"):
        QuantBatchMatmul()


def test_redirect_reports_the_version_of_the_api(monkeypatch):
    monkeypatch.setattr(ms, "__version__", ms.__version__)
    monkeypatch.setattr(sys, "meta_path", list(sys.meta_path))
    redirect.install()
    assert ms.__version__ == ms.version.__version__ == importlib.metadata.version("mindspore")
    assert ms.__version__ == "2.10.0" != importlib.metadata.version("jaxms")


def test_events_time_the_work_between_them():
    start, end = (ms.runtime.Event(enable_timing=True) for _ in range(2))
    with pytest.raises(RuntimeError, match="two recorded Events"):
        start.elapsed_time(end)
    with ms.runtime.StreamCtx(stream := ms.hal.Stream()):
        assert ms.current_stream() is stream
        start.record()
        stream.record_event(end)
    assert ms.current_stream() is ms.default_stream()
    assert start.elapsed_time(end) > 0


def test_device_queries():
    assert ms.hal.is_available("CPU") and ms.device_context.cpu.device_count() >= 1
    assert not ms.device_context.ascend.is_available()
    assert ms.hal.get_device_name(0, "CPU") == "CPU"
    assert ms.hal.memory_allocated("CPU") == 0
    with pytest.raises(ValueError, match="'device_id'"):
        ms.hal.get_device_name(-1)


def test_declared_inputs_are_returned_and_do_not_restrict_calls():
    layer, declared = nn.ReLU(), Tensor([1.0])
    layer.set_inputs(declared)
    assert layer.get_inputs()[0] is declared
    assert layer(Tensor([[-1.0, 2.0]])).tolist() == [[0, 2]]


def test_dtype_classes_and_conversions():
    from jaxms._c_expression.typing import Float, Int

    assert isinstance(ms.float16, Float) and isinstance(ms.int, Int)
    assert list(map(ms.dtype_to_pytype, (ms.uint8, ms.half, ms.bool_))) == [int, float, bool]
    values = (1.0, [1], Tensor(1), int)
    assert list(map(ms.get_py_obj_dtype, values)) == [
        ms.float64,
        ms.list_,
        ms.tensor_type,
        ms.int64,
    ]


def test_args_type_check():
    from jaxms._checkparam import args_type_check

    function = args_type_check(int, scale=float)(lambda count, scale=None: count)
    assert function(1, None) == 1
    with pytest.raises(TypeError, match="'scale'"):
        function(1, scale="2")


def test_helpers_for_dynamic_shapes_and_sequences():
    from jaxms.ops.operations._sequence_ops import tuple_lt

    assert tuple_lt()((1, 2), (1, 3))
    assert ops.is_sequence_value_unknown((-1, 3)) and not ops.is_sequence_value_unknown((2, 3))
    assert ops.is_sequence_shape_unknown((-2,)) and not ops.is_sequence_shape_unknown((-1, 3))
