"""jaxms against the recorded results of MindSpore 2.10."""

import builtins
import re

import numpy as np
import pytest

import jaxms
from tests.conformance import programs
from tests.conformance.cases import FAMILIES
from tests.conformance.image_transforms import TOLERANCE_BY_TRANSFORM, run_transform
from tests.conformance.recordings import load_results

# A few ULPs of each dtype, after sums of tens of terms.
TOLERANCES = {"float16": 2e-3, "float32": 2e-5, "float64": 1e-12}
# Functions whose errors name the operator that they call.
OPERATOR_BY_FUNCTION = {
    "fold": "Col2Im",
    "glu": "GLU",
    "max_unpool2d": "MaxUnpool",
    "pixel_unshuffle": "SpaceToDepth",
}


def assert_results_match(actual_results, expected_results, tolerance=None):
    assert sorted(actual_results) == sorted(expected_results)
    for key, expected in expected_results.items():
        actual = actual_results[key]
        assert actual.shape == expected.shape, key
        assert actual.dtype == expected.dtype or expected.dtype.kind == "U", key
        if expected.dtype.kind == "f":
            limit = max(tolerance or 0, TOLERANCES[expected.dtype.name])
            np.testing.assert_allclose(actual, expected, rtol=limit, atol=limit, err_msg=key)
        else:
            np.testing.assert_array_equal(actual, expected, err_msg=key)


def list_cases(raises):
    return [
        pytest.param(family, case, id=case.name)
        for family, cases in FAMILIES.items()
        for case in cases
        if case.raises == raises
    ]


@pytest.mark.parametrize(("family", "case"), list_cases(raises=False))
@pytest.mark.sampled(9)
def test_compiled_values_dtypes_and_gradients(family, case):
    expected = load_results(family)[case.name]
    assert_results_match(case.run(jaxms, wrap=jaxms.jit), expected, case.tolerance)


@pytest.mark.sampled(36)
@pytest.mark.parametrize(("family", "case"), list_cases(raises=False))
def test_eager_values_dtypes_and_gradients(family, case):
    assert_results_match(case.run(jaxms), load_results(family)[case.name], case.tolerance)


@pytest.mark.parametrize(("family", "case"), list_cases(raises=True))
def test_exception_types(family, case):
    expected = getattr(builtins, load_results(family)[case.name]["raises"].item())
    with pytest.raises(expected) as exception_info:
        case.run(jaxms)
    if case.code.startswith("ops."):
        name = re.match(r"ops\.(\w+)", case.code)[1]
        assert OPERATOR_BY_FUNCTION.get(name, name) in str(exception_info.value)


@pytest.mark.parametrize("name", programs.PROGRAMS)
@pytest.mark.sampled(3)
def test_programs(name, any_mode):
    actual, expected = programs.PROGRAMS[name](jaxms), load_results("programs")[name]
    assert_results_match(actual, expected, programs.TOLERANCES.get(name))


@pytest.mark.parametrize(("code", "tolerance"), TOLERANCE_BY_TRANSFORM.items())
def test_image_transforms(code, tolerance):
    actual = run_transform(jaxms, code)["image"]
    expected = load_results("transforms")[code]["image"]
    assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype)
    np.testing.assert_allclose(actual.astype(float), expected, rtol=0, atol=tolerance)
