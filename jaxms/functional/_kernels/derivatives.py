"""Derivatives of any order for custom calls, taken from their reference implementations."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxms.typing import PyTree

Function = Callable[..., PyTree]


def call_differentiably(
    kernel: Function, reference: Function, args: Sequence[Any], has_vjp: bool
) -> PyTree:
    """`kernel(*args)`. With `has_vjp`, its own backward pass gives the first derivative."""
    is_dynamic = [any(isinstance(x, Array) for x in jax.tree.leaves(arg)) for arg in args]
    static = [None if dynamic else arg for arg, dynamic in zip(args, is_dynamic, strict=True)]

    def close_over_static(function: Function) -> Function:
        def call(*arrays: PyTree) -> PyTree:
            pairs = zip(arrays, static, strict=True)
            return function(*(value if array is None else array for array, value in pairs))

        return call

    arrays = [arg if dynamic else None for arg, dynamic in zip(args, is_dynamic, strict=True)]
    call = _call_with_vjp if has_vjp else _call_without_vjp
    return call(close_over_static(kernel), close_over_static(reference), *arrays)


def _call_without_vjp(kernel: Function, reference: Function, *args: PyTree) -> PyTree:
    return _attach_tangent(reference, kernel(*_prepare_operands(args)), args)


def _call_with_vjp(kernel: Function, reference: Function, *args: PyTree) -> PyTree:
    """Each of the kernel's two passes is differentiated as that pass of the reference."""

    def run_forward(*args: PyTree) -> PyTree:
        y, pullback = jax.vjp(kernel, *_prepare_operands(args))
        return _attach_tangent(reference, y, args), (pullback, args)

    def run_reference_backward(args: PyTree, dy: PyTree) -> PyTree:
        return jax.vjp(reference, *args)[1](dy)

    def run_backward(residuals: PyTree, dy: PyTree) -> PyTree:
        pullback, cotangent = _prepare_operands((residuals[0], dy))
        return _attach_tangent(run_reference_backward, pullback(cotangent), (residuals[1], dy))

    function = jax.custom_vjp(lambda *args: kernel(*_prepare_operands(args)))
    function.defvjp(run_forward, run_backward)
    return function(*args)


@functools.partial(jax.custom_jvp, nondiff_argnums=(0,))
def _attach_tangent(reference: Function, result: PyTree, args: PyTree) -> PyTree:
    """`result`, with the derivative of `reference(*args)`."""
    return result


@_attach_tangent.defjvp
def _compute_tangent(reference: Function, primals: PyTree, tangents: PyTree) -> PyTree:
    # As the transposed VJP, because `jax.jvp` rejects a function with a custom backward rule.
    y, pullback = jax.vjp(reference, *primals[1])
    transposed = jax.vjp(pullback, jax.tree.map(_make_zero_tangent, y))[1]
    return _attach_tangent(reference, *primals), transposed(tuple(tangents[1]))[0]


def _make_zero_tangent(x: Array) -> Array | np.ndarray:
    if jnp.issubdtype(x.dtype, jnp.inexact):
        return jnp.zeros_like(x)
    return np.zeros(x.shape, jax.dtypes.float0)


def _prepare_operands(tree: PyTree) -> PyTree:
    return _align_batch_axes(lax.stop_gradient(tree))


@jax.custom_batching.custom_vmap
def _align_batch_axes(tree: PyTree) -> PyTree:
    """The identity. Under `vmap` it batches every leaf on axis 0, as cuDNN's rules require."""
    return tree


@_align_batch_axes.def_vmap
def _broadcast_unbatched(size: int, is_batched: Sequence[PyTree], tree: PyTree) -> PyTree:
    def broadcast(x: Array, has_axis: bool) -> Array:
        return x if has_axis else jnp.broadcast_to(x, (size, *jnp.shape(x)))

    tree = _align_batch_axes(jax.tree.map(broadcast, tree, is_batched[0]))
    return tree, jax.tree.map(lambda _: True, tree)
