"""An output layer fused with its cross-entropy, on a GPU."""

import jax
import jax.numpy as jnp
from jax import Array

from jaxms.functional._kernels import dispatch
from jaxms.functional._kernels.gpu import device, matmul
from jaxms.typing import PyTree

# With fewer classes, the passes over the logits take no time beside the launches.
_MIN_CLASS_COUNT = 2048
# Keeps the probabilities of a large vocabulary in float16's normal range.
_GRADIENT_SCALE = 2.0**14


def _is_large(x: Array, weight: Array, bias: Array | None, labels: Array) -> bool:
    return (
        device.supports_kernels()
        and device.is_half_precision(x)
        and len(weight) >= _MIN_CLASS_COUNT
        and matmul.MIN_ROW_COUNT <= len(x) < 2**31 // matmul.align_size(len(weight))
    )


def _run_forward(x: Array, weight: Array, bias: Array | None, labels: Array) -> PyTree:
    """The kernel overwrites the logits with their gradient, so they are read once in all."""
    from jaxms.functional._kernels.gpu import pallas_cross_entropy

    aligned = matmul.pad_axes(weight, 0)
    gradient, losses = pallas_cross_entropy.compute_loss_and_gradient(
        x @ aligned.T, bias, labels.astype(jnp.int32), len(weight), _GRADIENT_SCALE
    )
    return losses, (gradient, x, aligned, weight, bias)


def _run_backward(residuals: PyTree, dy: Array) -> PyTree:
    """Each row's factor `dy` is applied to the small matrices, not to the gradient."""
    gradient, x, aligned, weight, bias = residuals
    dx = jnp.dot(gradient, aligned, preferred_element_type=jnp.float32)
    dx *= dy[:, None] / _GRADIENT_SCALE
    largest = jnp.maximum(jnp.abs(dy).max(), jnp.finfo(dy.dtype).tiny)
    relative, factor = dy[:, None] / largest, largest / _GRADIENT_SCALE
    dweight = jnp.dot(gradient.T, (x * relative).astype(x.dtype), preferred_element_type=dy.dtype)
    dweight = (dweight[: len(weight)] * factor).astype(weight.dtype)
    dbias = None
    if bias is not None:
        dbias = ((gradient * relative).sum(0)[: len(weight)] * factor).astype(bias.dtype)
    return dx.astype(x.dtype), dweight, dbias, None


_compute_losses = jax.custom_vjp(lambda *arrays: _run_forward(*arrays)[0])
_compute_losses.defvjp(_run_forward, _run_backward)
compute_linear_nll = dispatch.kernel("cuda", _is_large, is_custom_call=True, has_vjp=True)(
    _compute_losses
)
