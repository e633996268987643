"""LayerNorm's gradient in one pass. XLA reads the input four times and stores a float32 copy."""

from jax import Array

from jaxms.functional._kernels import dispatch
from jaxms.functional._kernels.gpu import device

# A program keeps whole rows in registers.
_MIN_WIDTH, _MAX_WIDTH = 64, 8192
_MIN_ROW_COUNT = 256


def _is_row_wise(
    x: Array,
    dy: Array,
    variance: Array,
    mean: Array,
    gamma: Array,
    normalized_axes: tuple[int, ...],
    shared_axes: tuple[int, ...],
    epsilon: float,
) -> bool:
    return (
        device.supports_kernels()
        and (*shared_axes, *normalized_axes) == tuple(range(x.ndim))
        and x.dtype.itemsize <= 4
        and _MIN_WIDTH <= gamma.size <= _MAX_WIDTH
        and _MIN_ROW_COUNT * gamma.size <= x.size < 2**31
    )


@dispatch.kernel("cuda", _is_row_wise, is_custom_call=True)
def compute_gradients(
    x: Array,
    dy: Array,
    variance: Array,
    mean: Array,
    gamma: Array,
    normalized_axes: tuple[int, ...],
    shared_axes: tuple[int, ...],
    epsilon: float,
) -> tuple[Array, Array, Array]:
    from jaxms.functional._kernels.gpu import pallas_layer_norm

    rows = (array.reshape(-1, gamma.size) for array in (x, dy))
    vectors = (array.ravel() for array in (variance, mean, gamma))
    dx, partial_sums = pallas_layer_norm.compute_gradients(*rows, *vectors, epsilon=epsilon)
    dgamma, dbeta = partial_sums.sum(0).reshape(2, *gamma.shape).astype(gamma.dtype)
    return dx.reshape(x.shape), dgamma, dbeta
