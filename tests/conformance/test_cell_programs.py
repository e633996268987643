"""Hooks, state dicts and backward rules, against the recorded results of MindSpore 2.10."""

import pytest

import jaxms
from tests.conformance.cell_programs import PROGRAMS, flatten_results
from tests.conformance.recordings import load_results
from tests.conformance.test_conformance import assert_results_match

pytestmark = pytest.mark.quick_compilation
COMPILABLE_PROGRAMS = [
    "run_custom_function",
    "run_forward_hooks",
    "run_jacobians_of_a_cell",
    "run_tensor_hooks",
    "run_without_gradient",
]


def assert_matches_recording(name, results):
    assert_results_match(flatten_results(results), load_results("cell_programs")[name])


@pytest.mark.parametrize("name", PROGRAMS)
def test_on_the_tape(name):
    assert_matches_recording(name, PROGRAMS[name](jaxms))


@pytest.mark.slow
@pytest.mark.parametrize("name", PROGRAMS)
def test_operation_by_operation(name):
    jaxms.set_context(pynative_synchronize=True)
    assert_matches_recording(name, PROGRAMS[name](jaxms))


@pytest.mark.slow
@pytest.mark.parametrize("name", PROGRAMS)
def test_in_graph_mode(name):
    jaxms.set_context(mode=jaxms.GRAPH_MODE)
    assert_matches_recording(name, PROGRAMS[name](jaxms))


@pytest.mark.parametrize("name", COMPILABLE_PROGRAMS)
def test_compiled(name):
    assert_matches_recording(name, jaxms.jit(lambda: PROGRAMS[name](jaxms))())
