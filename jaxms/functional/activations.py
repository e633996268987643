"""Activation functions and their backward operations.

Inputs have a floating-point dtype and any shape, and the result has the same dtype and shape. A
backward operation `f_grad` takes the cotangent `dy` of the result of `f` together with the input
`x` or the result `y`, in the order of MindSpore's operator, and returns the gradient for `x`.
"""

import math

import jax
import jax.numpy as jnp
from jax import Array

from jaxms import validation
from jaxms.functional._broadcasting import expand_vector, sum_to_shape
from jaxms.functional._kernels.layout import Layout
from jaxms.functional._operation import operation
from jaxms.functional._promotion import to_accumulation_dtype
from jaxms.typing import Axes

__all__ = [
    "elu", "fast_gelu", "fast_gelu_grad", "gelu", "gelu_grad", "gelu_tanh", "hardsigmoid",
    "hardswish", "leaky_relu", "log_softmax", "log_softmax_grad", "logsigmoid", "mish", "prelu",
    "prelu_grad", "relu", "relu6", "relu6_grad", "relu_grad", "sigmoid", "sigmoid_grad", "silu",
    "softmax", "softmax_grad", "softplus", "softplus_grad", "tanh", "tanh_grad",
]  # fmt: skip

_GELU_SCALE = math.sqrt(2 / math.pi)
_GELU_CUBIC_COEFFICIENT = 0.044715
_FAST_GELU_SCALE = 1.702


def _check_cotangent(dy: Array, x: Array) -> None:
    validation.check_same_dtype(dy=dy, x=x)
    validation.check_shape(x.shape, dy=dy)


@operation("ReluGrad")
def relu_grad(dy: Array, y: Array) -> Array:
    """Compute the gradient of `relu`: `dy` where its result `y` is positive, otherwise 0.

    Example:
        >>> F.relu_grad(jnp.array([5.0, 5.0]), jnp.array([0.0, 2.0]))
        Array([0., 5.], dtype=float32)
    """
    _check_cotangent(dy, y)
    return jnp.where(y > 0, dy, 0)


@operation("ReLU", grad=lambda dy, y, x: relu_grad(dy, y), layout=Layout.ANY)
def relu(x: Array) -> Array:
    """Compute max(x, 0) element-wise. The derivative at 0 is 0.

    Example:
        >>> F.relu(jnp.array([-1.0, 0.0, 2.0]))
        Array([0., 0., 2.], dtype=float32)
    """
    return jnp.where(x <= 0, jnp.zeros((), x.dtype), x)


@operation("ReLU6Grad")
def relu6_grad(dy: Array, x: Array) -> Array:
    """Compute the gradient of `relu6`: `dy` where 0 < x ≤ 6, otherwise 0.

    Example:
        >>> F.relu6_grad(jnp.ones(3), jnp.array([0.0, 6.0, 7.0]))
        Array([0., 1., 0.], dtype=float32)
    """
    _check_cotangent(dy, x)
    return jnp.where((x > 0) & (x <= 6), dy, 0)


@operation("ReLU6", grad=lambda dy, y, x: relu6_grad(dy, x), layout=Layout.ANY)
def relu6(x: Array) -> Array:
    """Clip `x` to [0, 6] element-wise. The derivative is 0 at 0 and 1 at 6.

    Example:
        >>> F.relu6(jnp.array([-1.0, 3.0, 7.0]))
        Array([0., 3., 6.], dtype=float32)
    """
    validation.check_float_dtype(x=x)
    return jnp.where(x <= 0, 0, jnp.where(x > 6, 6, x))


@operation("LeakyReLU", layout=Layout.ANY)
def leaky_relu(x: Array, alpha: float = 0.2) -> Array:
    """Compute x where x ≥ 0, otherwise alpha·x, element-wise (Maas et al., 2013).

    Example:
        >>> F.leaky_relu(jnp.array([-1.0, 2.0]), alpha=0.1)
        Array([-0.1,  2. ], dtype=float32)
    """
    validation.check_float_dtype(x=x)
    return jnp.where(x >= 0, x, alpha * x)


def _broadcast_slopes(x: Array, weight: Array) -> Array:
    validation.check_float_dtype(x=x)
    validation.check_same_dtype(x=x, weight=weight)
    if weight.shape == (1,):
        return weight.reshape(())
    validation.check_shape([x.shape[1] if x.ndim > 1 else 1], weight=weight)
    return expand_vector(weight, x.ndim, 1)


@operation("PReLUGrad")
def prelu_grad(dy: Array, x: Array, weight: Array) -> tuple[Array, Array]:
    """Compute the gradients of `prelu`.

    Args:
        dy: The cotangent of the result, with the shape of `x`.
        x: The input, [N, C, ...].
        weight: The negative slopes, [C] or [1].

    Returns:
        (dx, dweight), with the shapes of `x` and `weight`.

    Example:
        >>> F.prelu_grad(jnp.ones((1, 2)), jnp.array([[-2.0, 3.0]]), jnp.array([0.5, 0.5]))
        (Array([[0.5, 1. ]], dtype=float32), Array([-2.,  0.], dtype=float32))
    """
    slopes = _broadcast_slopes(x, weight)
    dweight = sum_to_shape(jnp.where(x > 0, 0, dy * x), slopes.shape)
    return jnp.where(x > 0, dy, slopes * dy), dweight.reshape(weight.shape)


@operation("PReLU", grad=lambda dy, y, x, weight: prelu_grad(dy, x, weight))
def prelu(x: Array, weight: Array) -> Array:
    """Compute x where x > 0, otherwise weight·x, with a weight per channel (He et al., 2015).

    Args:
        x: The input, [N, C, ...].
        weight: The negative slopes: [C], or [1] to share one among the channels.

    Returns:
        An array with the shape and dtype of `x`.

    Example:
        >>> F.prelu(jnp.array([[-2.0, -2.0, 3.0]]), jnp.array([0.5, 0.25, 0.5]))
        Array([[-1. , -0.5,  3. ]], dtype=float32)
    """
    return jnp.where(x > 0, x, _broadcast_slopes(x, weight) * x)


@operation("SigmoidGrad")
def sigmoid_grad(y: Array, dy: Array) -> Array:
    """Compute the gradient of `sigmoid` from its result `y`: dy·y·(1 − y).

    Example:
        >>> F.sigmoid_grad(jnp.array([0.5]), jnp.array([2.0]))
        Array([0.5], dtype=float32)
    """
    _check_cotangent(dy, y)
    return dy * y * (1 - y)


@operation("Sigmoid", grad=lambda dy, y, x: sigmoid_grad(y, dy), layout=Layout.ANY)
def sigmoid(x: Array) -> Array:
    """Compute 1/(1 + e⁻ˣ) element-wise.

    Example:
        >>> F.sigmoid(jnp.array([0.0, 1.0]))
        Array([0.5   , 0.7311], dtype=float32)
    """
    validation.check_float_dtype(x=x)
    return jax.nn.sigmoid(x)


@operation("TanhGrad")
def tanh_grad(y: Array, dy: Array) -> Array:
    """Compute the gradient of `tanh` from its result `y`: dy·(1 − y²).

    Example:
        >>> F.tanh_grad(jnp.array([0.5]), jnp.array([2.0]))
        Array([1.5], dtype=float32)
    """
    _check_cotangent(dy, y)
    return dy * (1 - y * y)


@operation("Tanh", grad=lambda dy, y, x: tanh_grad(y, dy), layout=Layout.ANY)
def tanh(x: Array) -> Array:
    """Compute the hyperbolic tangent of `x` element-wise.

    Example:
        >>> F.tanh(jnp.array([0.0, 1.0]))
        Array([0.    , 0.7616], dtype=float32)
    """
    validation.check_float_dtype(x=x)
    return jnp.tanh(x)


@operation("GeLUGrad")
def gelu_grad(dy: Array, x: Array, y: Array | None = None) -> Array:
    """Compute the gradient of `gelu_tanh` at `x`. As in MindSpore, the result `y` is not used.

    Example:
        >>> F.gelu_grad(jnp.ones(2), jnp.array([0.0, 1.0]))
        Array([0.5  , 1.083], dtype=float32)
    """
    _check_cotangent(dy, x)
    # tanh is ±1 beyond ±20, where an overflow of the cubic term would produce inf·0.
    z = jnp.clip(to_accumulation_dtype(x), -20, 20)
    t = jnp.tanh(_GELU_SCALE * (z + _GELU_CUBIC_COEFFICIENT * z**3))
    derivative = 0.5 * (
        1 + t + z * (1 - t * t) * _GELU_SCALE * (1 + 3 * _GELU_CUBIC_COEFFICIENT * z * z)
    )
    return (dy * derivative).astype(x.dtype)


@operation("GeLU", grad=lambda dy, y, x: gelu_grad(dy, x), layout=Layout.ANY)
def gelu_tanh(x: Array) -> Array:
    """Compute x·(1 + tanh(√(2/π)·(x + 0.044715·x³)))/2 element-wise.

    This is the approximation of `gelu` that `ops.GeLU` and `nn.GELU` use.

    Example:
        >>> F.gelu_tanh(jnp.array([0.0, 1.0]))
        Array([0.    , 0.8412], dtype=float32)
    """
    validation.check_float_dtype(x=x)
    return jax.nn.gelu(to_accumulation_dtype(x), approximate=True).astype(x.dtype)


@operation("GeLU", layout=Layout.ANY)
def gelu(x: Array, approximate: str = "none") -> Array:
    """Compute x·Φ(x) element-wise, where Φ is the standard normal CDF (Hendrycks and Gimpel, 2016).

    Args:
        x: The input, of any shape.
        approximate: "none" for the exact function, or "tanh" for `gelu_tanh`.

    Returns:
        An array with the shape and dtype of `x`.

    Example:
        >>> F.gelu(jnp.array([0.0, 1.0]))
        Array([0.    , 0.8413], dtype=float32)
    """
    validation.check_float_dtype(x=x)
    validation.check_one_of(("none", "tanh"), approximate=approximate)
    if approximate == "tanh":
        return gelu_tanh(x)
    return jax.nn.gelu(to_accumulation_dtype(x), approximate=False).astype(x.dtype)


@operation("FastGeLUGrad")
def fast_gelu_grad(dy: Array, x: Array) -> Array:
    """Compute the gradient of `fast_gelu`: dy·s·(1 + 1.702·x·(1 − s)), with s = sigmoid(1.702·x).

    Example:
        >>> F.fast_gelu_grad(jnp.array([2.0]), jnp.array([0.0]))
        Array([1.], dtype=float32)
    """
    _check_cotangent(dy, x)
    s = jax.nn.sigmoid(_FAST_GELU_SCALE * x)
    return dy * s * (1 + _FAST_GELU_SCALE * x * (1 - s))


@operation("FastGeLU", grad=lambda dy, y, x: fast_gelu_grad(dy, x), layout=Layout.ANY)
def fast_gelu(x: Array) -> Array:
    """Compute x·sigmoid(1.702·x) element-wise, an approximation of `gelu`.

    Example:
        >>> F.fast_gelu(jnp.array([0.0, 1.0]))
        Array([0.    , 0.8458], dtype=float32)
    """
    validation.check_float_dtype(x=x)
    return x * jax.nn.sigmoid(_FAST_GELU_SCALE * x)


@operation("SoftplusGrad")
def softplus_grad(dy: Array, x: Array) -> Array:
    """Compute the gradient of `softplus`: dy·sigmoid(x).

    Example:
        >>> F.softplus_grad(jnp.array([3.0]), jnp.array([0.0]))
        Array([1.5], dtype=float32)
    """
    _check_cotangent(dy, x)
    return dy * jax.nn.sigmoid(x)


@operation("Softplus", grad=lambda dy, y, x: softplus_grad(dy, x), layout=Layout.ANY)
def softplus(x: Array) -> Array:
    """Compute log(1 + eˣ) element-wise, without overflow.

    Example:
        >>> F.softplus(jnp.array([0.0, 100.0]))
        Array([  0.6931, 100.    ], dtype=float32)
    """
    validation.check_float_dtype(x=x)
    return jax.nn.softplus(x)


@operation("Mish", layout=Layout.ANY)
def mish(x: Array) -> Array:
    """Compute x·tanh(softplus(x)) element-wise (Misra, 2019).

    Example:
        >>> F.mish(jnp.array([0.0, 1.0]))
        Array([0.    , 0.8651], dtype=float32)
    """
    validation.check_float_dtype(x=x)
    return jax.nn.mish(x)


@operation("SiLU", layout=Layout.ANY)
def silu(x: Array) -> Array:
    """Compute x·sigmoid(x) element-wise (Elfwing et al., 2018).

    Example:
        >>> F.silu(jnp.array([0.0, 1.0]))
        Array([0.    , 0.7311], dtype=float32)
    """
    return x * sigmoid(x)


@operation("SoftmaxGrad")
def softmax_grad(y: Array, dy: Array, axis: Axes = -1) -> Array:
    """Compute the gradient of `softmax` from its result `y`: y·(dy − Σ y·dy), summed over `axis`.

    Example:
        >>> F.softmax_grad(jnp.array([0.5, 0.5]), jnp.array([1.0, 0.0]))
        Array([ 0.25, -0.25], dtype=float32)
    """
    _check_cotangent(dy, y)
    total = (to_accumulation_dtype(dy) * y).sum(
        validation.normalize_axes(axis, y.ndim), keepdims=True
    )
    return (y * (dy - total)).astype(y.dtype)


@operation("Softmax", grad=lambda dy, y, x, axis: softmax_grad(y, dy, axis))
def softmax(x: Array, axis: Axes = -1) -> Array:
    """Compute eˣ/Σeˣ, accumulating in at least float32.

    Args:
        x: The logits, of any shape.
        axis: The axis to sum over. Several axes are normalised jointly.

    Returns:
        Probabilities with the shape and dtype of `x`.

    Example:
        >>> F.softmax(jnp.log(jnp.array([1.0, 3.0])))
        Array([0.25, 0.75], dtype=float32)
    """
    validation.check_float_dtype(x=x)
    return jax.nn.softmax(to_accumulation_dtype(x), validation.normalize_axes(axis, x.ndim)).astype(
        x.dtype
    )


@operation("LogSoftmaxGrad")
def log_softmax_grad(y: Array, dy: Array, axis: Axes = -1) -> Array:
    """Compute the gradient of `log_softmax` from its result `y`: dy − eʸ·Σdy, summed over `axis`.

    Example:
        >>> F.log_softmax_grad(jnp.log(jnp.array([0.25, 0.75])), jnp.array([1.0, 0.0]))
        Array([ 0.75, -0.75], dtype=float32)
    """
    _check_cotangent(dy, y)
    total = to_accumulation_dtype(dy).sum(validation.normalize_axes(axis, y.ndim), keepdims=True)
    return (dy - jnp.exp(to_accumulation_dtype(y)) * total).astype(y.dtype)


@operation("LogSoftmax", grad=lambda dy, y, x, axis: log_softmax_grad(y, dy, axis))
def log_softmax(x: Array, axis: Axes = -1) -> Array:
    """Compute x − log Σeˣ, accumulating in at least float32.

    Args:
        x: The logits, of any shape.
        axis: The axis to sum over. Several axes are normalised jointly.

    Returns:
        Log-probabilities with the shape and dtype of `x`.

    Example:
        >>> F.log_softmax(jnp.array([5.0, 5.0]))
        Array([-0.6931, -0.6931], dtype=float32)
    """
    validation.check_float_dtype(x=x)
    return jax.nn.log_softmax(
        to_accumulation_dtype(x), validation.normalize_axes(axis, x.ndim)
    ).astype(x.dtype)


@operation("Elu", layout=Layout.ANY)
def elu(x: Array, alpha: float = 1.0) -> Array:
    """Compute x where x > 0, otherwise alpha·(eˣ − 1), element-wise (Clevert et al., 2016).

    Example:
        >>> F.elu(jnp.array([-1.0, 2.0]))
        Array([-0.6321,  2.    ], dtype=float32)
    """
    validation.check_float_dtype(x=x)
    return jax.nn.elu(x, alpha)


@operation("HSigmoid", layout=Layout.ANY)
def hardsigmoid(x: Array) -> Array:
    """Compute (x + 3)/6 clipped to [0, 1], element-wise.

    Example:
        >>> F.hardsigmoid(jnp.array([-4.0, 0.0, 4.0]))
        Array([0. , 0.5, 1. ], dtype=float32)
    """
    validation.check_float_dtype(x=x)
    return jnp.where(x <= -3, 0, jnp.where(x >= 3, 1, (x + 3) / 6))


@operation("HSwish", layout=Layout.ANY)
def hardswish(x: Array) -> Array:
    """Compute x·hardsigmoid(x) element-wise (Howard et al., 2019).

    Example:
        >>> F.hardswish(jnp.array([-4.0, 1.5, 4.0]))
        Array([0.   , 1.125, 4.   ], dtype=float32)
    """
    return jnp.where(x <= -3, 0, x * hardsigmoid(x))


@operation("LogSigmoid")
def logsigmoid(x: Array) -> Array:
    """Compute log sigmoid(x) element-wise, without underflow.

    Example:
        >>> F.logsigmoid(jnp.array([0.0, -200.0]))
        Array([  -0.6931, -200.    ], dtype=float32)
    """
    return -softplus(-x)
