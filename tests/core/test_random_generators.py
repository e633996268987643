"""A compiled function that draws from a Python or NumPy generator falls back to eager execution."""

import functools
import gc
import random
import sys
import threading
import types

import numpy as np
import pytest

import jaxms as ms
from jaxms import Tensor, nn

GENERATOR_FACTORIES = [np.random.default_rng, np.random.RandomState, random.Random]
HELPER_MODULE = types.ModuleType("helper_module")
GLOBAL_CONFIG = {}


def through_closure(generator):
    return lambda x: x * generator.random()


def through_bound_method(generator):
    draw = generator.random
    return lambda x: x * draw()


def through_partial(generator):
    return functools.partial(lambda source, x: x * source.random(), generator)


def draw_from_global_config():
    return GLOBAL_CONFIG["noise"].generator.random()


def through_global_of_helper_function(generator):
    GLOBAL_CONFIG["noise"] = types.SimpleNamespace(generator=generator)
    return lambda x: x * draw_from_global_config()


def through_module_attribute(generator):
    HELPER_MODULE.source = generator
    return lambda x: x * HELPER_MODULE.source.random()


def through_child_cell(generator):
    class Noise(nn.Cell):
        def construct(self, x):
            return x * self.generator.random()

    noise = Noise()
    noise.generator = generator
    return nn.SequentialCell(nn.Identity(), noise)


def through_slots_attribute(generator):
    class Sampler:
        __slots__ = ("generator", "unassigned")

    sampler = Sampler()
    sampler.generator = generator
    return lambda x: x * sampler.generator.random()


def through_gradient(generator):
    return ms.grad(through_closure(generator))


@pytest.mark.parametrize("make_generator", GENERATOR_FACTORIES)
@pytest.mark.parametrize(
    "make_function",
    [
        through_closure,
        through_bound_method,
        through_partial,
        through_global_of_helper_function,
        through_module_attribute,
        through_child_cell,
        through_slots_attribute,
        through_gradient,
    ],
)
def test_reachable_generator_gives_its_own_sequence(make_function, make_generator):
    reference = make_generator(1)
    function = ms.jit(make_function(make_generator(1)))
    actual = [float(function(Tensor(1.0))) for _ in range(4)]
    np.testing.assert_allclose(actual, [reference.random() for _ in range(4)], 1e-6)


@pytest.mark.parametrize("draw", ["np.random.rand()", "np.random.randn()", "random.random()"])
def test_global_generator_gives_its_own_sequence(draw):
    def reset_seeds():
        np.random.seed(1)
        random.seed(1)

    reset_seeds()
    expected = [eval(draw) for _ in range(4)]
    function = ms.jit(lambda x: x * eval(draw))
    reset_seeds()
    np.testing.assert_allclose([float(function(Tensor(1.0))) for _ in range(4)], expected, 1e-6)


def test_unused_generator_does_not_prevent_compilation():
    generators, traces = [np.random.default_rng(0), random.SystemRandom()], []
    function = ms.jit(lambda x: traces.append(0) or x * len(generators))
    assert [float(function(Tensor(1.0))) for _ in range(3)] == [2, 2, 2]
    assert len(traces) == 1


def test_tracing_does_not_enumerate_the_heap(monkeypatch):
    monkeypatch.delattr(gc, "get_objects")
    assert float(ms.jit(lambda x: x * 2)(Tensor(1.0))) == 2


def test_search_runs_no_user_code():
    calls = []

    class LazyConfig(dict):
        def values(self):
            calls.append("values")

    class Proxy:
        def __getattr__(self, name):
            calls.append(name)

    referenced = [LazyConfig(a=1), Proxy(), threading.local(), iter([1]), sys.stdout]
    assert float(ms.jit(lambda x: x * len(referenced))(Tensor(1.0))) == 5
    assert calls == []
