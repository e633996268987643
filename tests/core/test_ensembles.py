"""Cells that are constructed inside JAX's and Flax's transforms."""

import jax
import numpy as np
import pytest
from flax import nnx
from jaxms.common.initializer import Initializer, Normal, initializer

import jaxms as ms
from jaxms import Parameter, Tensor, nn

KEY_COUNT = 3


class GlobalNormal(Initializer):
    def _initialize(self, arr):
        arr[...] = np.random.randn(*arr.shape)


def make_network(key=None):
    return nn.SequentialCell(
        nn.Embedding(5, 4, padding_idx=0),
        nn.Dense(4, 4, "orthogonal", GlobalNormal()),
        nn.Dense(4, 4, "truncated_normal"),
        nn.Dense(4, 4, "truncated_normal"),
    )


def make_scoped_network(key):
    with ms.random_scope(key):
        return make_network()


def make_keys(*shape):
    return jax.random.split(jax.random.key(0), shape or KEY_COUNT)


def get_weights(network):
    return [parameter.asnumpy() for parameter in network.get_parameters()]


def assert_all_different(arrays):
    assert len({array.tobytes() for array in arrays}) == len(arrays) > 1


TRANSFORMS = {
    "vmap": nnx.vmap,
    "jit of vmap": lambda function: jax.jit(nnx.vmap(function)),
    "vmap of jit": lambda function: nnx.vmap(nnx.jit(function)),
    "scan": lambda function: nnx.scan(function, in_axes=0, out_axes=0),
}


@pytest.mark.parametrize("factory", [make_network, make_scoped_network])
@pytest.mark.parametrize("name", TRANSFORMS)
def test_members_and_layers_differ_and_a_seed_repeats_them(name, factory):
    def make_weights():
        ms.set_seed(0)
        return get_weights(TRANSFORMS[name](factory)(make_keys()))

    weights = make_weights()
    assert {len(weight) for weight in weights} == {KEY_COUNT}
    assert_all_different([member for weight in weights for member in weight])
    assert not weights[0][:, 0].any()
    np.testing.assert_equal(make_weights(), weights)


def test_nested_vmaps():
    ensemble = nnx.vmap(nnx.vmap(lambda key: nn.Dense(2, 2)))(make_keys(2, 3))
    assert_all_different(ensemble.weight.asnumpy().reshape(6, 4))


def test_key_alone_determines_a_scoped_member():
    keys = make_keys()
    ensemble = nnx.vmap(make_scoped_network)(keys)
    ms.set_seed(5)
    member = jax.jit(make_scoped_network)(keys[1])
    np.testing.assert_equal(get_weights(member), [weight[1] for weight in get_weights(ensemble)])
    assert np.random.rand() == np.random.RandomState(5).rand()


def test_compiled_constructor_starts_from_the_eager_weights_and_then_differs():
    ms.set_seed(0)
    expected = get_weights(nn.Dense(3, 2))
    ms.set_seed(0)
    make_layer = jax.jit(lambda: nn.Dense(3, 2))
    first, second = get_weights(make_layer()), get_weights(make_layer())
    np.testing.assert_equal(first, expected)
    assert_all_different([*first, *second])


@pytest.mark.parametrize("factory", [make_network, make_scoped_network])
def test_eval_shape(factory):
    ensemble = nnx.eval_shape(lambda: nnx.vmap(factory)(make_keys()))
    assert ensemble[1].weight.shape == (KEY_COUNT, 4, 4)


@pytest.mark.parametrize("dtype", [ms.float16, ms.bfloat16, ms.float64])
def test_distribution_and_dtype(dtype):
    samples = jax.vmap(lambda key: initializer(Normal(2.0, 1.0), 10_000, dtype))(make_keys())
    assert samples.dtype == dtype
    values = samples.asnumpy().astype(np.float64)
    # Five standard errors of the mean.
    np.testing.assert_allclose([values.mean(1), values.std(1)], [[1] * 3, [2] * 3], atol=0.1)


def test_ensemble_runs_each_member():
    ensemble = nnx.vmap(lambda key: nn.Dense(3, 2))(make_keys())
    x = np.float32([[1, 2, 3]])
    weight, bias = get_weights(ensemble)
    expected = x @ weight.swapaxes(1, 2) + bias[:, None]
    np.testing.assert_allclose(nnx.vmap(lambda layer: layer(x))(ensemble), expected, atol=1e-6)


@pytest.mark.parametrize(
    "factory",
    [
        lambda key: Parameter(Tensor(np.random.randn(3), ms.float32)),
        lambda key: nn.Dense(3, 1).weight.set_data(Tensor(np.random.randn(1, 3))),
        lambda key: nn.Dense(3, 1).weight.normal_(),
    ],
)
def test_values_drawn_during_tracing_warn(factory):
    with pytest.warns(UserWarning, match="same values in every member"):
        nnx.vmap(factory)(make_keys())


@pytest.mark.filterwarnings("error")
def test_constants_do_not_warn():
    assert nnx.vmap(lambda key: nn.BatchNorm1d(2))(make_keys()).gamma.tolist() == [[1, 1]] * 3
    assert jax.jit(lambda: Parameter(np.float32([1, 2])))().tolist() == [1, 2]


@pytest.mark.several_devices
def test_sharded_construction():
    mesh = jax.sharding.Mesh(jax.devices()[:2], "devices")
    sharding = jax.sharding.NamedSharding(mesh, jax.sharding.PartitionSpec("devices"))
    make_ensemble = jax.jit(nnx.vmap(lambda key: nn.Dense(2, 2)), out_shardings=sharding)
    weight = make_ensemble(make_keys(2)).weight
    assert weight.array.sharding == sharding
    assert_all_different(weight.asnumpy())


@pytest.mark.parametrize("transform", [nnx.vmap, lambda function: nnx.jit(nnx.vmap(function))])
def test_members_and_calls_have_different_dropout_masks(transform):
    ensemble = nnx.vmap(lambda key: nn.Dropout(p=0.5).set_train())(make_keys())
    run_members = transform(lambda layer: layer(jax.numpy.ones(64)))
    assert_all_different([*run_members(ensemble), *run_members(ensemble)])
