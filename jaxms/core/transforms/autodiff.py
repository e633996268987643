"""`grad`, `value_and_grad`, `vjp` and `jvp` for functions that close over Parameters."""

from collections.abc import Callable, Iterable
from typing import Any, TypeAlias

from flax import nnx

from jaxms.core.transforms.linearization import DifferentiatedCall, Linearization, cast_like
from jaxms.core.variables import flax_variables
from jaxms.core.variables.parameter import Parameter
from jaxms.typing import PyTree
from jaxms.validation import ArgumentValidator

GradPosition: TypeAlias = int | tuple[int, ...] | None
Weights: TypeAlias = nnx.Variable[Any] | Iterable[nnx.Variable[Any]] | None
"""One Parameter or Flax variable, or several."""


def normalize_weights(weights: Weights) -> list[Parameter]:
    variables = [weights] if isinstance(weights, nnx.Variable) else list(weights or ())
    for variable in variables:
        if not isinstance(variable, nnx.Variable):
            raise TypeError(f"'weights' must be Parameters, but got a {type(variable).__name__}.")
    return [flax_variables.get_parameter(variable) for variable in variables]


def normalize_positions(grad_position: GradPosition) -> list[int]:
    if grad_position is None:
        return []
    positions = list(grad_position) if isinstance(grad_position, tuple) else [grad_position]
    if not all(type(position) is int for position in positions):
        raise TypeError(
            f"'grad_position' must be an int or a tuple of ints, not {grad_position!r}."
        )
    if not positions:
        raise RuntimeError("'grad_position' must not be an empty tuple: pass None instead.")
    if min(positions, default=0) < 0 or len(set(positions)) < len(positions):
        raise ValueError(f"'grad_position' must be distinct and at least 0, not {grad_position}.")
    return positions


def _make_differentiator(
    fn: Callable[..., PyTree],
    grad_position: GradPosition,
    weights: Weights,
    has_aux: bool,
    return_ids: bool,
    sens_param: bool,
) -> Callable[..., tuple[Linearization, PyTree]]:
    if grad_position is None and weights is None:
        raise ValueError("'grad_position' and 'weights' cannot both be None.")
    positions, parameters = normalize_positions(grad_position), normalize_weights(weights)

    def differentiate_call(*args: Any, **kwargs: Any) -> tuple[Linearization, PyTree]:
        args, sens = (args[:-1], args[-1]) if sens_param else (args, None)
        if max(positions, default=-1) >= len(args):
            raise IndexError(f"'grad_position' is {grad_position}, with {len(args)} argument(s).")
        call = DifferentiatedCall(fn, args, kwargs, has_aux)
        linearization = Linearization(call, positions, parameters, sens)
        input_gradients, weight_gradients = linearization.gradients
        groups = []
        if grad_position is not None:
            # As in MindSpore, an argument that is not a tensor is omitted.
            entries = tuple(
                (position, gradient) if return_ids else gradient
                for position, gradient in zip(positions, input_gradients, strict=True)
                if gradient is not None
            )
            groups.append(entries[0] if len(entries) == 1 else entries)
        if weights is not None:
            entries = weight_gradients
            if return_ids:
                entries = tuple(zip([p.name for p in parameters], entries, strict=True))
            groups.append(entries[0] if isinstance(weights, nnx.Variable) else entries)
        return linearization, groups[0] if len(groups) == 1 else tuple(groups)

    return differentiate_call


def value_and_grad(
    fn: Callable[..., PyTree],
    grad_position: GradPosition = 0,
    weights: Weights = None,
    has_aux: bool = False,
    return_ids: bool = False,
    sens_param: bool = False,
) -> Callable[..., tuple[PyTree, PyTree]]:
    """Return a function that computes the output of `fn` and the gradients of its sum.

    Args:
        fn: A function or Cell. Its writes to Parameters are applied once per call.
        grad_position: The index or indices of the positional arguments to differentiate, or None.
        weights: The Parameter or Parameters to differentiate, or None.
        has_aux: `fn` returns a tuple, of which only the first item is differentiated.
        return_ids: Pair each gradient with its argument's index or its Parameter's name.
        sens_param: The returned function takes the output's cotangent as a last argument.

    Returns:
        A function that returns `(output, gradients)`. Each gradient has the shape and dtype of
        its input. With both `grad_position` and `weights`, `gradients` is a pair of the two groups.

    Example:
        >>> weight = ms.Parameter(ms.Tensor([3.0, 4.0]))
        >>> compute = ms.value_and_grad(lambda x: (weight * x).sum(), 0, weight)
        >>> y, (x_gradient, weight_gradient) = compute(ms.Tensor([1.0, 2.0]))
        >>> float(y), x_gradient.tolist(), weight_gradient.tolist()
        (11.0, [3.0, 4.0], [1.0, 2.0])
    """
    differentiate_call = _make_differentiator(
        fn, grad_position, weights, has_aux, return_ids, sens_param
    )

    def compute_value_and_gradients(*args: Any, **kwargs: Any) -> tuple[PyTree, PyTree]:
        linearization, gradients = differentiate_call(*args, **kwargs)
        output = linearization.output
        return ((output, *linearization.aux) if has_aux else output), gradients

    return compute_value_and_gradients


def grad(
    fn: Callable[..., PyTree],
    grad_position: GradPosition = 0,
    weights: Weights = None,
    has_aux: bool = False,
    return_ids: bool = False,
    sens_param: bool = False,
) -> Callable[..., PyTree]:
    """Return a function that computes the gradients of the sum of the output of `fn`.

    Args:
        fn: A function or Cell. Its writes to Parameters are applied once per call.
        grad_position: The index or indices of the positional arguments to differentiate, or None.
        weights: The Parameter or Parameters to differentiate, or None.
        has_aux: `fn` returns a tuple, of which only the first item is differentiated.
        return_ids: Pair each gradient with its argument's index or its Parameter's name.
        sens_param: The returned function takes the output's cotangent as a last argument.

    Returns:
        A function that returns the gradients, structured as in `value_and_grad`. With `has_aux`
        it returns `(gradients, aux)`, where `aux` is a tuple of the other outputs.

    Example:
        >>> ms.grad(lambda x: x * x)(ms.Tensor([1.0, 2.0])).tolist()
        [2.0, 4.0]
    """
    differentiate_call = _make_differentiator(
        fn, grad_position, weights, has_aux, return_ids, sens_param
    )

    def compute_gradients(*args: Any, **kwargs: Any) -> PyTree:
        linearization, gradients = differentiate_call(*args, **kwargs)
        return (gradients, linearization.aux) if has_aux else gradients

    return compute_gradients


def _get_aux_results(linearization: Linearization) -> tuple[PyTree, ...]:
    """Return no item, the one auxiliary output, or one tuple of several."""
    return (linearization.aux,) if len(linearization.aux) > 1 else linearization.aux


def vjp(
    fn: Callable[..., PyTree], *inputs: PyTree, weights: Weights = None, has_aux: bool = False
) -> tuple[PyTree, ...]:
    """Call `fn`, and return its output with a function that computes vector-Jacobian products.

    Args:
        fn: A function or Cell.
        inputs: The positional arguments of `fn`.
        weights: Parameters to differentiate as well.
        has_aux: `fn` returns a tuple, of which only the first item is differentiated.

    Returns:
        `(output, pullback)`, followed by the auxiliary output with `has_aux`. `pullback` takes a
        cotangent shaped like each output, and returns a tuple with a gradient for each input.
        With `weights` it returns `(input_gradients, weight_gradients)`.

    Example:
        >>> y, pullback = ms.vjp(lambda x: x * x, ms.Tensor([1.0, 2.0]))
        >>> (gradient,) = pullback(ms.Tensor([1.0, 10.0]))
        >>> y.tolist(), gradient.tolist()
        ([1.0, 4.0], [2.0, 40.0])
    """
    call = DifferentiatedCall(fn, inputs, {}, has_aux)
    linearization = Linearization(call, range(len(inputs)), normalize_weights(weights))

    def pullback(*cotangents: PyTree) -> PyTree:
        input_gradients, weight_gradients = linearization.compute_gradients(cotangents)
        if weights is None:
            return tuple(input_gradients)
        return tuple(input_gradients), weight_gradients

    return linearization.output, pullback, *_get_aux_results(linearization)


def jvp(
    fn: Callable[..., PyTree], inputs: PyTree, v: PyTree, has_aux: bool = False
) -> tuple[PyTree, ...]:
    """Call `fn`, and return its output with its Jacobian-vector product.

    `jax.jvp` rejects functions with a custom backward rule, so this transposes the backward pass.

    Args:
        fn: A function or Cell.
        inputs: The argument of `fn`, or a tuple or list of its arguments.
        v: The tangents, with the structure and shapes of `inputs`.
        has_aux: `fn` returns a tuple, of which only the first item is differentiated.

    Returns:
        `(output, output_tangent)`, followed by the auxiliary output with `has_aux`.

    Example:
        >>> y, tangent = ms.jvp(lambda x: x * x, ms.Tensor([1.0, 2.0]), ms.Tensor([1.0, 10.0]))
        >>> y.tolist(), tangent.tolist()
        ([1.0, 4.0], [2.0, 40.0])
    """
    linearization, pushforward = linearize_call(fn, inputs, has_aux)
    return linearization.output, pushforward(v), *_get_aux_results(linearization)


def linearize_call(
    fn: Callable[..., PyTree], inputs: PyTree, has_aux: bool
) -> tuple[Linearization, Callable[[PyTree], PyTree]]:
    """Call `fn`, and also return the map from tangents of `inputs` to those of its output."""
    inputs = tuple(inputs) if isinstance(inputs, tuple | list) else (inputs,)
    call = DifferentiatedCall(fn, inputs, {}, has_aux)
    linearization = Linearization(call, range(len(inputs)), ())
    source = linearization.float_version or linearization
    _, transpose = vjp(lambda cotangent: source.compute_gradients(cotangent)[0], source.output)

    def push_forward(tangents: PyTree) -> PyTree:
        result = transpose(tangents)[0]
        return result if source is linearization else cast_like(result, linearization.output)

    return linearization, push_forward


def get_grad(gradients: PyTree, identifier: int | Parameter) -> PyTree:
    """Return the gradient for a position or a Parameter, from a result with `return_ids`."""
    ArgumentValidator("get_grad").check_type(
        "identifier", identifier, int | Parameter, "an int or a Parameter"
    )
    key = identifier.name if isinstance(identifier, Parameter) else identifier
    groups = [gradients]
    for group in groups:  # also visits the groups that it appends
        if isinstance(group, tuple):
            if len(group) == 2 and type(group[0]) is type(key) and group[0] == key:
                return group[1]
            groups += group
    raise RuntimeError(f"For 'get_grad', 'gradients' has no gradient for {key!r}.")
