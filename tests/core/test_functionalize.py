"""`functionalize`: writes become results, and are applied only by `commit_writes`."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxms import Parameter, Tensor, ops
from jaxms.core.compiler.functionalize import functionalize
from jaxms.core.compiler.templates import split_arrays


@pytest.mark.parametrize("transform", [lambda function: function, jax.jit, jax.checkpoint])
def test_writes_are_returned_and_applied_on_commit(transform):
    weight, total = Parameter(Tensor(2.0)), Parameter(Tensor(10.0))

    def accumulate(x):
        ops.assign_add(total, weight * x)
        return (total * 2).array

    pure_function = functionalize(accumulate, [weight])
    output, written_values = transform(pure_function)([jnp.float32(3)], jnp.float32(4))
    assert (float(output), [float(value) for value in written_values]) == (44, [22])
    assert (float(weight), float(total)) == (2, 10)
    pure_function.commit_writes(written_values)
    assert (float(weight), float(total)) == (2, 22)


def test_template_restores_tensors_arrays_and_static_leaves():
    arrays, template = split_arrays({"z": Tensor(1.0), "a": [np.ones(2, np.float32), "text", None]})
    tree = template.merge_arrays([jnp.asarray(array) * 2 for array in arrays])
    assert list(tree) == ["z", "a"]
    assert isinstance(tree["z"], Tensor) and float(tree["z"]) == 2
    assert isinstance(tree["a"][0], jax.Array) and tree["a"][1:] == ["text", None]
