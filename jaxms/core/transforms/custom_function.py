"""Functions with a backward rule that is written in Python."""

from collections.abc import Callable
from typing import Any

from jaxms.core.state import trees
from jaxms.core.tensor import Tensor
from jaxms.core.transforms import custom_bprop, grad_mode
from jaxms.typing import PyTree


class Function:
    """A differentiable function, defined by static methods `forward` and `backward`.

    MindSpore's name is `_Function`. Both methods take a context, which is an instance of this
    class, and `backward` returns one gradient, or None, for each argument of `forward`.

    Example:
        >>> class StraightThroughRound(ms._Function):
        ...     @staticmethod
        ...     def forward(ctx, x):
        ...         return x.round()
        ...     @staticmethod
        ...     def backward(ctx, gradient):
        ...         return gradient
        >>> float(ms.grad(StraightThroughRound.apply)(ms.Tensor(0.3)))
        1.0
    """

    saved_tensors: tuple[Tensor | None, ...] = ()
    needs_input_grad: tuple[bool, ...] = ()
    _constant_outputs: tuple[Tensor, ...] = ()

    @staticmethod
    def forward(*args: Any, **kwargs: Any) -> Any:
        raise NotImplementedError("A Function must define 'forward'.")

    @staticmethod
    def backward(ctx: Any, *grad_outputs: Any) -> Any:
        raise NotImplementedError("A Function that is differentiated must define 'backward'.")

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Any) -> None:
        """If a subclass defines this, its `forward` takes no context."""

    def save_for_backward(self, *tensors: Tensor | None) -> None:
        self.saved_tensors = tensors

    def mark_non_differentiable(self, *args: Tensor) -> None:
        self._constant_outputs = args

    def set_materialize_grads(self, value: bool) -> None:
        """Ignored: the gradient of an unused output is always zeros."""

    @classmethod
    def apply(cls, *args: Any, **kwargs: Any) -> Any:
        """Call `forward`, with `backward` as its gradient."""
        context = object.__new__(cls)
        context.needs_input_grad = tuple(isinstance(arg, Tensor) for arg in args)
        with grad_mode.no_grad():
            if cls.setup_context is Function.setup_context:
                output = cls.forward(context, *args, **kwargs)
            else:
                output = cls.forward(*args, **kwargs)
                cls.setup_context(context, args, output)
        # Under a compiler, the backward rule may only read Tensors that it gets as arguments.
        attributes, structure = trees.flatten(dict(vars(context)))

        def run_backward(*values: PyTree) -> tuple[PyTree, ...]:
            *_, saved_attributes, _, cotangent = values
            backward_context = object.__new__(cls)
            vars(backward_context).update(trees.unflatten(structure, saved_attributes))
            cotangents = cotangent if isinstance(output, tuple | list) else (cotangent,)
            gradients = cls.backward(backward_context, *cotangents)
            gradients = tuple(gradients) if isinstance(gradients, tuple | list) else (gradients,)
            if len(gradients) < len(args) or any(g is not None for g in gradients[len(args) :]):
                raise RuntimeError(
                    f"'{cls.__name__}.backward' must return {len(args)} gradient(s), but it "
                    f"returned {len(gradients)}."
                )
            return (*gradients[: len(args)], None)

        result = custom_bprop.run_with_bprop(
            lambda *_: output, run_backward, [], (*args, attributes)
        )
        if not context._constant_outputs:
            return result
        (leaves, output_structure), originals = trees.flatten(result), trees.flatten(output)[0]
        constant_ids = set(map(id, context._constant_outputs))
        leaves = [x if id(x) in constant_ids else y for x, y in zip(originals, leaves, strict=True)]
        return trees.unflatten(output_structure, leaves)


class _CustomVjp:
    def __init__(self, forward: Callable[..., PyTree]) -> None:
        self.fwd = forward
        self.bwd: Callable[..., PyTree] | None = None

    def defbwd(self, bwd: Callable[..., PyTree]) -> None:
        """Set the rule, which maps `(*inputs, output, cotangent)` to the inputs' gradients."""
        self.bwd = bwd

    def __call__(self, *args: PyTree) -> PyTree:
        if self.bwd is None:
            return self.fwd(*args)
        return custom_bprop.run_with_bprop(self.fwd, self.bwd, [], args)


def custom_vjp(fn: Callable[..., PyTree] | None = None) -> Any:
    """Decorate `fn`, so that `fn.defbwd(rule)` sets its backward rule, as a Cell's `bprop` does."""
    return _CustomVjp if fn is None else _CustomVjp(fn)
