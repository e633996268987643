"""`mint` against NumPy. MindSpore runs most of it only on Ascend."""

import inspect
import pathlib
import re

import numpy as np
import pytest

import jaxms as ms
from jaxms import mint
from tests.formulas import check_formula
from tests.mint.formula_table import TABLE

SAMPLE_COUNT = 20_000


@pytest.mark.filterwarnings("ignore::jaxms.EagerFallbackWarning")
@pytest.mark.parametrize(("actual", "expected"), TABLE, ids=[row[0] for row in TABLE])
@pytest.mark.sampled(8)
def test_formula(actual, expected):
    check_formula(actual, expected)


def test_every_function_is_tested():
    source = " ".join(row[0] for row in TABLE) + pathlib.Path(__file__).read_text("utf-8")
    names = {
        f"{module.__name__.removeprefix('jaxms.')}.{name}"
        for module in (mint, mint.linalg, mint.special)
        for name in getattr(module, "__all__", vars(module))
        if inspect.isfunction(getattr(module, name))
    }
    assert names - set(re.findall(r"mint[\w.]+", source)) == set()


@pytest.mark.parametrize(
    ("draw", "dtype", "mean", "std"),
    [
        (lambda x: mint.rand(SAMPLE_COUNT), ms.float32, 0.5, 12**-0.5),
        (lambda x: mint.rand_like(x), ms.float64, 0.5, 12**-0.5),
        (lambda x: mint.randn((SAMPLE_COUNT,), dtype=ms.float16), ms.float16, 0, 1),
        (lambda x: mint.randn_like(x), ms.float64, 0, 1),
        (lambda x: mint.randint(3, (SAMPLE_COUNT,)), ms.int64, 1, (8 / 12) ** 0.5),
        (lambda x: mint.randint(0, 2**40, x.shape), ms.int64, 2**39, 2**40 * 12**-0.5),
        (lambda x: mint.randint_like(x, -2, 2), ms.float64, -0.5, (15 / 12) ** 0.5),
        (lambda x: mint.bernoulli(x + 0.2), ms.float64, 0.2, 0.4),
        (lambda x: mint.normal(x + 1, 2.0), ms.float64, 1, 2),
        (lambda x: mint.normal(3.0, 0.5, x.shape), ms.float32, 3, 0.5),
        (lambda x: mint.multinomial(ms.Tensor([4.0, 1]), SAMPLE_COUNT, True), ms.int64, 0.2, 0.4),
        (lambda x: x.uniform_(1, 3), ms.float64, 2, 2 * 12**-0.5),
        (lambda x: x.exponential_(4), ms.float64, 0.25, 0.25),
        (lambda x: x.bernoulli_(0.2), ms.float64, 0.2, 0.4),
        (lambda x: x.normal_(1, 2, generator=ms.Generator().manual_seed(1)), ms.float64, 1, 2),
        (lambda x: x.to(ms.uint8).random_(), ms.uint8, 127.5, ((256**2 - 1) / 12) ** 0.5),
    ],
)
@pytest.mark.slow
def test_random_moments(draw, dtype, mean, std):
    ms.set_seed(0)
    samples = draw(mint.zeros(SAMPLE_COUNT, dtype=ms.float64))
    values = samples.asnumpy().astype(float)
    assert (samples.dtype, samples.shape) == (dtype, (SAMPLE_COUNT,))
    # Five standard errors. That of the deviation is largest for the exponential distribution.
    error = 5 * std / SAMPLE_COUNT**0.5
    assert values.mean() == pytest.approx(mean, abs=error)
    assert values.std() == pytest.approx(std, abs=error * 2**0.5)


def test_generator_repeats_its_draws():
    generators = [ms.Generator().manual_seed(seed) for seed in (1, 1, 2)]
    first, repeated, other = (mint.randperm(20, generator=g).tolist() for g in generators)
    assert first == repeated != other and sorted(first) == list(range(20))
    assert mint.randperm(20, generator=generators[0]).tolist() != first


@pytest.mark.parametrize(
    "make_view",
    [
        lambda x: mint.narrow(x, 0, 1, 1),
        lambda x: mint.select(x, 0, 1),
        lambda x: mint.transpose(x, 0, 1)[:, 1],
        lambda x: mint.split(x, 1)[1],
        lambda x: mint.flatten(x)[3:],
    ],
)
def test_write_to_a_view_reaches_its_base(make_view):
    x = mint.ones((2, 3))
    make_view(x).mul_(5)
    np.testing.assert_array_equal(x, [[1, 1, 1], [5, 5, 5]])
