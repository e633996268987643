"""The updates of the parameters that have no Kronecker factors."""

import math
from collections.abc import Mapping

import jax.numpy as jnp
import optax
from jax import Array, lax

from jaxms_optim import _orthogonalization, _stacking
from jaxms_optim._views import ParameterView

# The RMS of an element-wise update, as a fraction of the learning rate.
_ELEMENTWISE_SCALE = 0.1
_ELEMENTWISE_DECAY = 0.95


def scale_elementwise(gradient: Array, square: Array, step: Array) -> tuple[Array, Array]:
    """Return the update, and the new value of `square`, the gradient's moving mean square."""
    gradient = gradient.astype(square.dtype)
    square = optax.tree.update_moment(gradient, square, _ELEMENTWISE_DECAY, 2)
    mean_square = optax.tree.bias_correction(square, _ELEMENTWISE_DECAY, jnp.maximum(step, 1))
    return _ELEMENTWISE_SCALE * gradient * lax.rsqrt(mean_square + 1e-30), square


def _view_as_matrices(view: ParameterView) -> ParameterView:
    """Reshape to [count, rows, columns]: a batch if there are 3 axes, else nearest to square."""
    shape = [size for size in view.shape if size > 1]
    if len(shape) == 3:
        return view.append_step(None, shape)
    splits = [(math.prod(shape[:i]), math.prod(shape[i:])) for i in range(len(shape))]
    return view.append_step(None, (1, *min(splits, key=max)))


def orthogonalize_gradients(
    views: Mapping[int, ParameterView], gradients: Mapping[int, Array]
) -> dict[int, Array]:
    """Return the polar factor of each gradient, which changes white outputs by at most 1 in RMS."""
    views = {index: _view_as_matrices(view) for index, view in views.items()}
    matrices = {index: view.apply_to(gradients[index]) for index, view in views.items()}
    grams = {i: _orthogonalization.compute_gram_matrix(x, x) for i, x in matrices.items()}
    roots = _stacking.map_matrices(_orthogonalization.compute_inverse_root, grams)
    updates = {}
    for index, matrix in matrices.items():
        update = _orthogonalization.apply_inverse_root(roots[index].matrix, matrix)
        square = jnp.square(update).sum((-2, -1), keepdims=True) / min(matrix.shape[-2:])
        update *= _orthogonalization.compute_safe_rsqrt(square)
        updates[index] = views[index].apply_inverse_to(update)
    return updates
