"""`mindspore.nn.grad`: `jvp` and `vjp` as Cells."""

from collections.abc import Callable

from jaxms.core.cell import Cell
from jaxms.core.transforms import autodiff
from jaxms.typing import PyTree


class Jvp(Cell):
    """Maps `(*inputs, tangents)` to the output of `fn` and its Jacobian-vector product."""

    def __init__(self, fn: Callable[..., PyTree]) -> None:
        super().__init__()
        self.fn = fn

    def construct(self, *args: PyTree) -> PyTree:
        return autodiff.jvp(self.fn, args[:-1], args[-1])


class Vjp(Jvp):
    """Maps `(*inputs, cotangents)` to the output of `fn` and its vector-Jacobian product."""

    def construct(self, *args: PyTree) -> PyTree:
        output, pullback = autodiff.vjp(self.fn, *args[:-1])
        gradients = pullback(args[-1])
        return output, gradients[0] if len(gradients) == 1 else gradients
