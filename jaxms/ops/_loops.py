"""Loop operators, which run on the device."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

from jaxms.core import state
from jaxms.core.tensor import Tensor
from jaxms.core.transforms import loops
from jaxms.ops._primitive import Primitive

__all__ = ["ForiLoop", "Scan", "WhileLoop"]

Carry = TypeVar("Carry")
Item = TypeVar("Item")
Output = TypeVar("Output")


class _Loop(Primitive):
    def _check_functions(self, **functions: object) -> None:
        for name, function in functions.items():
            if not callable(function):
                raise self._validator.make_error(TypeError, name, "a function", function)

    @contextlib.contextmanager
    def _convert_errors(self) -> Iterator[None]:
        """Raise an error in the body as a ValueError, as MindSpore does outside `jit`."""
        try:
            yield
        except Exception as error:
            if not state.is_eager():
                raise
            message = f"For '{self.name}', an iteration raised {type(error).__name__}: {error}"
            raise ValueError(message) from error


class WhileLoop(_Loop):
    """Repeats `value = loop_func(value)` while `cond_func(value)` is true, from `init_val`.

    The loop runs on the device, so the size of the program does not depend on the trip count. The
    value may be any nesting of Tensors and Python objects. Both functions may read and write
    Parameters and Tensors that they close over, and call random operators. The loop runs in Python
    instead, with the same results, if they need a tensor's value, change a shape or a dtype, or
    change Python state.

    The backward pass stores 16 copies of the value and of the Tensors that the loop writes, and
    recomputes the others. For n iterations, it runs the body about n·log₂(n)/2 more times (up to
    n = 65,536; beyond that the count grows as n²), and an `ops.Print` in the body repeats too.
    `ForiLoop` and `Scan` recompute nothing.

    Example:
        >>> def halve(value):
        ...     count, x = value
        ...     return count + 1, x / 2
        >>> count, x = ms.ops.WhileLoop()(lambda value: value[1] > 1, halve, (0, ms.Tensor(24.0)))
        >>> count, float(x)
        (5, 0.75)
    """

    def __call__(
        self,
        cond_func: Callable[[Carry], Tensor | bool],
        loop_func: Callable[[Carry], Carry],
        init_val: Carry,
    ) -> Carry:
        self._check_functions(cond_func=cond_func, loop_func=loop_func)
        with self._convert_errors():
            return loops.run_while_loop(cond_func, loop_func, init_val)


class Scan(_Loop):
    """Repeats `carry, y = loop_func(carry, x)` for each `x` in `xs`. Returns (carry, list of y).

    If `xs` is None, `x` is None in each of `length` iterations. `unroll` is a hint. The loop runs
    on the device under the conditions of `WhileLoop`, if the items of `xs` have the same shapes and
    dtypes. The backward pass stores the intermediate values of every iteration.

    Example:
        >>> total, totals = ms.ops.Scan()(lambda c, x: (c + x, c + x), ms.Tensor(0.0), [1, 2, 3])
        >>> [float(y) for y in totals]
        [1.0, 3.0, 6.0]
    """

    def __call__(
        self,
        loop_func: Callable[[Carry, Item], tuple[Carry, Output]],
        init: Carry,
        xs: Sequence[Item] | None,
        length: int | None = None,
        unroll: bool = True,
    ) -> tuple[Carry, list[Output]]:
        self._check_functions(loop_func=loop_func)
        if xs is None:
            length = self._validator.check_int("length", length)
        else:
            self._validator.check_type("xs", xs, tuple | list, "a tuple, a list or None")
            if length is not None:
                self._validator.check_equal("length", length, len(xs))
            length = len(xs)
        with self._convert_errors():
            return loops.run_scan(loop_func, init, xs or (), length)


class ForiLoop(_Loop):
    """Repeats `value = loop_func(i, value)` for `i` in `range(lower, upper)`, from `init_val`.

    `unroll` is a hint. The loop runs on the device under the conditions of `WhileLoop`. `i` can be
    an operand and index a Tensor; as a slice bound or a list index, it makes the loop run in
    Python. The backward pass stores the intermediate values of every iteration. If a bound is a
    Tensor in a compiled function, the backward pass is that of `WhileLoop` instead.

    Example:
        >>> x = ms.Tensor([1.0, 2.0, 3.0])
        >>> float(ms.ops.ForiLoop()(0, 3, lambda i, total: total + i * x[i], 0))
        8.0
    """

    def __call__(
        self,
        lower: int | Tensor,
        upper: int | Tensor,
        loop_func: Callable[[int, Carry], Carry],
        init_val: Carry,
        unroll: bool = True,
    ) -> Carry:
        for name, bound in (("lower", lower), ("upper", upper)):
            if not isinstance(bound, Tensor):
                self._validator.check_int(name, bound)
            elif bound.size != 1 or bound.dtype.dtype.kind not in "iub":
                raise self._validator.make_error(ValueError, name, "one integer", bound)
        self._check_functions(loop_func=loop_func)
        with self._convert_errors():
            return loops.run_fori_loop(lower, upper, loop_func, init_val)
