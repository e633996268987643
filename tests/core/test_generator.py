"""Generators and the initializers with a structure."""

import jax
import numpy as np
import pytest

import jaxms as ms
from jaxms import ops
from jaxms.core.variables import initializers
from jaxms.core.variables.generator import draw_key
from jaxms.core.variables.initializers import initializer


def draw_bits(generator):
    return jax.random.key_data(draw_key(generator)).tolist()


@pytest.mark.parametrize("seed", [0, 5, -3, 2**62])
def test_state_restores_the_seed_and_the_position(seed):
    generator, restored = ms.Generator().manual_seed(seed), ms.Generator()
    first = draw_bits(generator)
    restored.set_state(generator.get_state())
    assert draw_bits(restored) == draw_bits(generator) != first
    assert restored.initial_seed() == seed
    assert draw_bits(generator.manual_seed(seed)) == first


def test_default_generator_controls_random_operators():
    assert ms.manual_seed(3) is ms.default_generator
    saved_state, expected = ms.get_rng_state(), ops.standard_normal((3,)).tolist()
    ms.set_rng_state(saved_state)
    draw_key(ms.Generator())
    assert ops.standard_normal((3,)).tolist() == expected
    assert ms.seed() == ms.initial_seed() != 3


def test_generator_advances_under_jit():
    generator, reference = ms.Generator(), ms.Generator()
    draw_compiled = ms.jit(lambda: ms.Tensor(jax.random.key_data(draw_key(generator))))
    assert [draw_compiled().tolist() for _ in "abc"] == [draw_bits(reference) for _ in "abc"]


def test_invalid_generator_arguments():
    with pytest.raises(TypeError, match="'generator' must be a Generator"):
        draw_key(3)
    with pytest.raises(ValueError, match="'state' must be a result of 'get_state'"):
        ms.set_rng_state(ms.Tensor(np.zeros(16, np.uint8)))


def test_dirac_kernel_copies_its_input():
    x = ms.Tensor(np.random.default_rng(0).random((1, 4, 5, 5), np.float32))
    kernel = initializer(initializers.Dirac(groups=2), (4, 2, 3, 3))
    np.testing.assert_allclose(ops.conv2d(x, kernel, pad_mode="same", groups=2), x, atol=1e-6)
    assert initializer("identity", (2, 3)).tolist() == [[1, 0, 0], [0, 1, 0]]
    with pytest.raises(ValueError, match="rank 2"):
        initializer("identity", (2, 3, 4))


def test_sparse_initializer_zeroes_a_fraction_of_each_column():
    is_zero = initializer(initializers.Sparse(0.25), (10, 50)).asnumpy() == 0
    assert is_zero.sum(0).tolist() == [3] * 50
    assert is_zero.any(1).all()


@pytest.mark.parametrize("distribution", ["truncated_normal", "untruncated_normal", "uniform"])
@pytest.mark.parametrize(("mode", "fan"), [("fan_in", 400), ("fan_out", 200), ("fan_avg", 300)])
def test_variance_scaling(distribution, mode, fan):
    ms.set_seed(0)
    values = initializer(initializers.VarianceScaling(2.0, mode, distribution), (200, 400))
    assert values.asnumpy().var() == pytest.approx(2 / fan, rel=0.02)
