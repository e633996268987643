"""Full Jacobians, and derivatives of higher order along a curve."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from jaxms import functional
from jaxms.core.compiler import deferral
from jaxms.core.runtime import dtypes
from jaxms.core.tensor import Tensor, boundary
from jaxms.core.transforms import autodiff
from jaxms.core.transforms.linearization import DifferentiatedCall, Linearization
from jaxms.core.transforms.vmap import vmap
from jaxms.typing import PyTree
from jaxms.validation import ArgumentValidator

# One block for each output and input, in that order, of shape (*output.shape, *input.shape).
Blocks = list[list[Tensor]]


def _to_list(value: PyTree) -> list[Any]:
    return list(value) if isinstance(value, tuple | list) else [value]


def _unwrap_single(items: Sequence[Any]) -> Any:
    return items[0] if len(items) == 1 else tuple(items)


def _evaluate_on_basis(
    linear_map: Callable[[list[Tensor]], Sequence[Tensor]], domain: Sequence[Tensor]
) -> Blocks:
    """Return, for each Tensor of `domain` and each result, the results for its unit vectors."""

    def evaluate_on_element(position: int, unit_vector: Tensor) -> Sequence[Tensor]:
        vectors = [Tensor(np.zeros(item.shape), item.dtype) for item in domain]
        vectors[position] = unit_vector
        return linear_map(vectors)

    blocks = []
    for position, item in enumerate(domain):
        identity = boundary.apply_operation(functional.eye, item.size, item.size, item.dtype)
        results = vmap(functools.partial(evaluate_on_element, position))(
            identity.reshape((item.size, *item.shape))
        )
        blocks.append([result.reshape(item.shape + result.shape[1:]) for result in results])
    return blocks


def _compute_reverse_blocks(linearization: Linearization, inputs: list[Tensor]) -> Blocks:
    return _evaluate_on_basis(
        lambda cotangents: linearization.compute_gradients(cotangents)[0],
        _to_list(linearization.output),
    )


def _compute_forward_blocks(linearization: Linearization, inputs: list[Tensor]) -> Blocks:
    """As in `jvp`, the forward derivative is the transpose of the backward pass."""
    outputs = _to_list(linearization.output)
    call = DifferentiatedCall(
        lambda *cotangents: linearization.compute_gradients(cotangents)[0],
        tuple(outputs),
        {},
        False,
    )
    transposed = Linearization(call, range(len(outputs)), (), uses_tape=False)
    blocks = _evaluate_on_basis(lambda tangents: transposed.compute_gradients(tangents)[0], inputs)
    return [
        [
            block.transpose((*range(x.ndim, block.ndim), *range(x.ndim))) if block.ndim else block
            for x, block in zip(inputs, row, strict=True)
        ]
        for row in zip(*blocks, strict=True)
    ]


def _make_jacobian_function(
    name: str,
    compute_blocks: Callable[[Linearization, list[Tensor]], Blocks],
    fn: Callable[..., PyTree],
    grad_position: int | tuple[int, ...],
    has_aux: bool,
) -> Callable[..., PyTree]:
    validator = ArgumentValidator(name)
    validator.check_bool("has_aux", has_aux)
    validator.check_type("grad_position", grad_position, int | tuple, "an int or a tuple")
    positions = autodiff.normalize_positions(grad_position)

    def compute_jacobian(*args: PyTree) -> PyTree:
        if max(positions) >= len(args):
            expected = f"less than the number of arguments, {len(args)}"
            raise validator.make_error(ValueError, "grad_position", expected, grad_position)
        call = DifferentiatedCall(fn, args, {}, has_aux)
        linearization = Linearization(call, positions, (), uses_tape=False)
        blocks = compute_blocks(linearization, [args[position] for position in positions])
        jacobian = _unwrap_single(list(map(_unwrap_single, blocks)))
        return (jacobian, _unwrap_single(linearization.aux)) if has_aux else jacobian

    return functools.partial(deferral.run_with_jax_recorded, compute_jacobian)


def jacrev(
    fn: Callable[..., PyTree], grad_position: int | tuple[int, ...] = 0, has_aux: bool = False
) -> Callable[..., PyTree]:
    """Return a function that computes the Jacobian of `fn` row by row, in reverse mode.

    Args:
        fn: A function or Cell that returns a Tensor or a tuple of them.
        grad_position: The index or indices of the positional arguments to differentiate.
        has_aux: `fn` returns a tuple, of which only the first item is differentiated.

    Returns:
        A function that returns a Tensor of shape `output.shape + input.shape`. Several inputs give
        a tuple of them, and several outputs an outer tuple. With `has_aux`, it returns
        `(jacobian, aux)`.

    Example:
        >>> ms.jacrev(lambda x: x * x)(ms.Tensor([1.0, 2.0])).tolist()
        [[2.0, 0.0], [0.0, 4.0]]
    """
    return _make_jacobian_function("jacrev", _compute_reverse_blocks, fn, grad_position, has_aux)


def jacfwd(
    fn: Callable[..., PyTree], grad_position: int | tuple[int, ...] = 0, has_aux: bool = False
) -> Callable[..., PyTree]:
    """As `jacrev`, but column by column, which is faster if the outputs outnumber the inputs."""
    return _make_jacobian_function("jacfwd", _compute_forward_blocks, fn, grad_position, has_aux)


def linearize(fn: Callable[..., PyTree], inputs: PyTree) -> tuple[PyTree, Callable[..., PyTree]]:
    """Return `fn(*inputs)`, and a function from tangents of `inputs` to those of the output."""
    ArgumentValidator("linearize").check_type(
        "inputs", inputs, Tensor | tuple | list, "a Tensor, a tuple or a list"
    )
    linearization, pushforward = autodiff.linearize_call(fn, inputs, has_aux=False)
    return linearization.output, pushforward


def _cast_to_float(owner: str, x: Tensor) -> Tensor:
    validator = ArgumentValidator(owner)
    validator.check_type("primals", x, Tensor, "a Tensor or a tuple of Tensors")
    if x.dtype not in (dtypes.int32, dtypes.int64, dtypes.float32, dtypes.float64):
        raise validator.make_error(TypeError, "primals", "32-bit or 64-bit numbers", x.dtype)
    return x if x.dtype in dtypes.float_type else x.astype(dtypes.float32)


def _differentiate_along_curve(
    fn: Callable[..., PyTree], derivatives: Sequence[Sequence[Tensor]]
) -> list[list[Tensor]]:
    """Return each output's derivatives of order 0, 1, ..., given those of each input."""

    def evaluate_on_curve(time: Tensor) -> list[list[Tensor]]:
        def sum_series(terms: Sequence[Tensor]) -> Tensor:
            total = terms[-1] / math.factorial(len(terms) - 1)
            for order in reversed(range(len(terms) - 1)):
                total = total * time + terms[order] / math.factorial(order)
            return total

        return [[output] for output in _to_list(fn(*map(sum_series, derivatives)))]

    def append_derivative(function: Callable[[Tensor], PyTree], time: Tensor) -> PyTree:
        values, tangents = autodiff.jvp(function, time, Tensor(1, time.dtype))
        return [[*row, tangent[-1]] for row, tangent in zip(values, tangents, strict=True)]

    function: Callable[[Tensor], PyTree] = evaluate_on_curve
    for _ in derivatives[0][1:]:
        function = functools.partial(append_derivative, function)
    return function(Tensor(0, derivatives[0][0].dtype))


def _format_outputs(values: list[Tensor], series: list[Tensor]) -> tuple[PyTree, PyTree]:
    return (values, series) if len(values) > 1 else (values[0], series[0])


def jet(fn: Callable[..., PyTree], primals: PyTree, series: PyTree) -> tuple[PyTree, PyTree]:
    """Propagate derivatives of orders 1 to n through `fn`. The cost is exponential in n.

    Args:
        fn: A function or Cell.
        primals: Its argument, or a tuple of them.
        series: For each argument, its n derivatives stacked on a new first axis.

    Returns:
        The output and its stacked derivatives, or a list of each if there are several outputs.

    Example:
        >>> y, derivatives = ms.ops.jet(lambda x: x**3, ms.Tensor(2.0), ms.Tensor([1.0, 0.0]))
        >>> float(y), derivatives.tolist()
        (8.0, [12.0, 12.0])
    """
    validator, derivatives = ArgumentValidator("jet"), []
    if isinstance(primals, tuple) != isinstance(series, tuple):
        raise validator.make_error(TypeError, "series", "of the type of 'primals'", type(series))
    for x, terms in zip(_to_list(primals), _to_list(series), strict=True):
        if x.dtype is not terms.dtype:
            raise validator.make_error(TypeError, "series", f"of {x.dtype}", terms.dtype)
        terms = terms[None] if terms.shape == x.shape else terms
        if terms.shape[1:] != x.shape:
            raise validator.make_error(ValueError, "series", f"(n, *{x.shape})", terms.shape)
        derivatives.append([_cast_to_float("jet", term) for term in (x, *terms)])
    rows = _differentiate_along_curve(fn, derivatives)
    stacked = [boundary.apply_operation(functional.stack, row[1:]) for row in rows]
    return _format_outputs([row[0] for row in rows], stacked)


def derivative(fn: Callable[..., PyTree], primals: PyTree, order: int) -> tuple[PyTree, PyTree]:
    """Return the output of `fn`, and its derivative of `order` as all inputs increase together."""
    ArgumentValidator("derivative").check_int("order", order, 1)
    inputs = [_cast_to_float("derivative", x) for x in _to_list(primals)]
    rows = _differentiate_along_curve(
        fn, [[x, x.new_ones(x.shape), *[x.new_zeros(x.shape)] * (order - 1)] for x in inputs]
    )
    return _format_outputs([row[0] for row in rows], [row[-1] for row in rows])
