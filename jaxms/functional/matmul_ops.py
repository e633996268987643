"""Matrix products and the bias that follows them."""

from collections.abc import Sequence

import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxms import validation
from jaxms.functional._broadcasting import expand_vector, sum_to_shape
from jaxms.functional._kernels.cpu import matmul as cpu_matmul
from jaxms.functional._kernels.dispatch import dispatch
from jaxms.functional._kernels.gpu import matmul as gpu_matmul
from jaxms.functional._kernels.layout import Layout
from jaxms.functional._matrices import call_in_full_precision, check_square
from jaxms.functional._operation import operation
from jaxms.functional._promotion import to_accumulation_dtype

__all__ = [
    "batch_mat_mul", "bias_add", "bias_add_grad", "dense", "einsum", "inverse", "mat_mul", "matmul",
    "matmul_grad", "tensor_dot",
]  # fmt: skip


def _get_precision(x: Array) -> lax.Precision | None:
    # On a GPU, JAX defaults to TF32 and MindSpore to true float32. JAX's option overrides this.
    is_overridden = jax.default_matmul_precision.value is not None
    return None if is_overridden or x.dtype != jnp.float32 else lax.Precision.HIGHEST


@dispatch(cpu_matmul.multiply_transposed, gpu_matmul.multiply_aligned)
def compute_matmul(a: Array, b: Array, transpose_a: bool, transpose_b: bool) -> Array:
    left, right = "km" if transpose_a else "mk", "nk" if transpose_b else "kn"
    return jnp.einsum(f"...{left},...{right}->...mn", a, b, precision=_get_precision(a))


@operation("MatMulGrad")
def matmul_grad(
    dy: Array, a: Array, b: Array, transpose_a: bool = False, transpose_b: bool = False
) -> tuple[Array, Array]:
    """Compute the gradients of `mat_mul` and `batch_mat_mul`: dy·bᵀ and aᵀ·dy.

    Args:
        dy: The cotangent of the product, [..., M, N].
        a: The left operand, [..., M, K].
        b: The right operand, [..., K, N].
        transpose_a: `a` has the shape [..., K, M].
        transpose_b: `b` has the shape [..., N, K].

    Returns:
        (da, db), with the shapes of `a` and `b`.

    Example:
        >>> a, b = jnp.array([[1.0, 2.0]]), jnp.array([[3.0], [4.0]])
        >>> [gradient.tolist() for gradient in F.matmul_grad(jnp.ones((1, 1)), a, b)]
        [[[3.0, 4.0]], [[1.0], [2.0]]]
    """
    if transpose_a:
        da = compute_matmul(b, dy, transpose_b, True)
    else:
        da = compute_matmul(dy, b, False, not transpose_b)
    if transpose_b:
        db = compute_matmul(dy, a, True, transpose_a)
    else:
        db = compute_matmul(a, dy, not transpose_a, False)
    return sum_to_shape(da, a.shape), sum_to_shape(db, b.shape)


def _matmul_vjp(
    dy: Array, y: Array, a: Array, b: Array, **static_arguments: bool
) -> tuple[Array, Array]:
    return matmul_grad(dy, a, b, **static_arguments)


def _validate_and_multiply(a: Array, b: Array, transpose_a: bool, transpose_b: bool) -> Array:
    validation.check_same_dtype(a=a, b=b)
    columns, rows = a.shape[-2 if transpose_a else -1], b.shape[-1 if transpose_b else -2]
    if columns != rows:
        raise ValueError(
            f"the contracted dimensions must be equal, but got {columns} and {rows} "
            f"from shapes {a.shape} and {b.shape}."
        )
    validation.check_broadcastable(a.shape[:-2], b.shape[:-2])
    return compute_matmul(a, b, transpose_a, transpose_b)


@operation("MatMul", grad=_matmul_vjp, is_matmul=True)
def mat_mul(a: Array, b: Array, transpose_a: bool = False, transpose_b: bool = False) -> Array:
    """Multiply two matrices of the same dtype.

    Args:
        a: The left operand, [M, K].
        b: The right operand, [K, N].
        transpose_a: `a` has the shape [K, M].
        transpose_b: `b` has the shape [N, K].

    Returns:
        The product, [M, N].

    Example:
        >>> F.mat_mul(jnp.array([[1.0, 2.0]]), jnp.array([[3.0, 4.0]]), transpose_b=True)
        Array([[11.]], dtype=float32)
    """
    validation.check_rank(2, a=a, b=b)
    return _validate_and_multiply(a, b, transpose_a, transpose_b)


@operation("BatchMatMul", grad=_matmul_vjp, is_matmul=True)
def batch_mat_mul(
    a: Array, b: Array, transpose_a: bool = False, transpose_b: bool = False
) -> Array:
    """Multiply batches of matrices of the same dtype. The leading axes broadcast.

    Args:
        a: The left operand, [..., M, K].
        b: The right operand, [..., K, N].
        transpose_a: `a` has the shape [..., K, M].
        transpose_b: `b` has the shape [..., N, K].

    Returns:
        The products, [..., M, N].

    Example:
        >>> a, b = jnp.array([[[1.0, 2.0]], [[0.0, 1.0]]]), jnp.array([[3.0], [4.0]])
        >>> F.batch_mat_mul(a, b).tolist()
        [[[11.0]], [[4.0]]]
    """
    validation.check_min_rank(2, a=a, b=b)
    return _validate_and_multiply(a, b, transpose_a, transpose_b)


@operation("MatMul", is_matmul=True)
def matmul(a: Array, b: Array, transpose_a: bool = False, transpose_b: bool = False) -> Array:
    """Multiply vectors, matrices or batches of matrices, as `numpy.matmul` does.

    Args:
        a: The left operand, [..., M, K] or [K].
        b: The right operand, [..., K, N] or [K].
        transpose_a: `a` has the shape [..., K, M]. It has no effect on a vector.
        transpose_b: `b` has the shape [..., N, K]. It has no effect on a vector.

    Returns:
        The product, [..., M, N], without the axis M or N of a vector operand.

    Example:
        >>> F.matmul(jnp.array([[1.0, 2.0], [3.0, 4.0]]), jnp.array([1.0, 10.0]))
        Array([21., 43.], dtype=float32)
    """
    validation.check_min_rank(1, a=a, b=b)
    if b.ndim == 1:
        return matmul(a, b[:, None], transpose_a)[..., 0]
    if b.ndim == 2 and (a.ndim == 1 or not transpose_a):
        rows = mat_mul(lax.collapse(a[None], 0, -1), b, False, transpose_b)
        return rows.reshape(*a.shape[:-1], rows.shape[-1])
    if a.ndim == 1:
        return batch_mat_mul(a[None], b, False, transpose_b)[..., 0, :]
    return batch_mat_mul(a, b, transpose_a, transpose_b)


@operation("BiasAddGrad")
def bias_add_grad(dy: Array, data_format: str = "NCHW") -> Array:
    """Compute the gradient of `bias_add` for the bias: the sum over all axes but the channel axis.

    Args:
        dy: The cotangent of the result, [N, C, ...].
        data_format: "NCHW" or "NCDHW"; or "NHWC" if the channel axis is the last.

    Returns:
        A vector, [C].

    Example:
        >>> F.bias_add_grad(jnp.array([[1.0, 2.0], [3.0, 4.0]]))
        Array([4., 6.], dtype=float32)
    """
    axis = validation.get_channel_axis(dy, data_format)
    return to_accumulation_dtype(dy).sum([i for i in range(dy.ndim) if i != axis]).astype(dy.dtype)


@operation(
    "BiasAdd",
    grad=lambda dy, y, x, bias, data_format: (dy, bias_add_grad(dy, data_format=data_format)),
    layout=Layout.IMAGE,
)
def bias_add(x: Array, bias: Array, data_format: str = "NCHW") -> Array:
    """Add a vector along the channel axis.

    Args:
        x: The input, [N, C, ...].
        bias: A vector, [C], in the dtype of `x`.
        data_format: "NCHW" or "NCDHW"; or "NHWC" if the channel axis is the last.

    Returns:
        An array with the shape of `x`.

    Example:
        >>> F.bias_add(jnp.array([[[1, 2], [3, 4]]]), jnp.array([10, 20])).tolist()
        [[[11, 12], [23, 24]]]
    """
    axis = validation.get_channel_axis(x, data_format)
    validation.check_same_dtype(x=x, bias=bias)
    validation.check_shape([x.shape[axis]], bias=bias)
    return jnp.moveaxis(
        jnp.moveaxis(x, axis, -1) + expand_vector(bias, x.ndim, x.ndim - 1), -1, axis
    )


@operation("Dense", is_matmul=True)
def dense(x: Array, weight: Array, bias: Array | None = None) -> Array:
    """Compute x·weightᵀ + bias over the last axis.

    Args:
        x: The input, [..., in].
        weight: [out, in].
        bias: [out], or None.

    Returns:
        An array of shape [..., out].

    Example:
        >>> F.dense(jnp.array([1.0, 2.0]), jnp.array([[3.0, 4.0]]), jnp.array([0.5]))
        Array([11.5], dtype=float32)
    """
    validation.check_min_rank(1, x=x)
    y = mat_mul(lax.collapse(x[None], 0, -1), weight, transpose_b=True)
    if bias is not None:
        y = bias_add(y, bias)
    return y.reshape(*x.shape[:-1], weight.shape[0])


@operation("TensorDot", is_matmul=True)
def tensor_dot(x1: Array, x2: Array, axes: int | Sequence[int] | Sequence[Sequence[int]]) -> Array:
    """Contract two arrays of the same dtype over pairs of axes.

    Args:
        x1: The left operand.
        x2: The right operand.
        axes: An int n, to contract the last n axes of `x1` with the first n of `x2`; or a pair of
            the axes of `x1` and those of `x2`.

    Returns:
        An array with the remaining axes of `x1`, followed by those of `x2`.

    Example:
        >>> x = jnp.array([[1.0, 2.0], [3.0, 4.0]])
        >>> F.tensor_dot(x, x, 2)
        Array(30., dtype=float32)
    """
    validation.check_same_dtype(x1=x1, x2=x2)
    return jnp.tensordot(x1, x2, axes, precision=_get_precision(x1))


@operation("Einsum", is_matmul=True)
def einsum(operands: Sequence[Array], equation: str) -> Array:
    """Evaluate a sum of products in Einstein notation.

    Args:
        operands: Arrays of the same dtype.
        equation: The subscripts of each operand and of the result, as in `numpy.einsum`.

    Returns:
        An array with one axis per subscript of the result.

    Example:
        >>> F.einsum([jnp.array([[1.0, 2.0], [3.0, 4.0]]), jnp.array([1.0, 10.0])], "ij,i->j")
        Array([31., 42.], dtype=float32)
    """
    validation.check_concatenable(operands)
    return jnp.einsum(equation, *operands, precision=_get_precision(operands[0]))


@operation("MatrixInverse")
def inverse(x: Array) -> Array:
    """Invert each matrix of `x`, a floating-point array of shape [..., N, N].

    Example:
        >>> F.inverse(jnp.array([[2.0, 1.0], [1.0, 1.0]])).tolist()
        [[1.0, -1.0], [-1.0, 2.0]]
    """
    check_square(x=x)
    return call_in_full_precision(jnp.linalg.inv, x)
