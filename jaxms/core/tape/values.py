"""The value that an operation on the tape returns."""

from typing import Any

import jax
import numpy as np


class Deferred(jax.core.Tracer):
    """An array that the tape will compute, or has computed.

    It is a JAX tracer so that JAX functions accept it while the tape records their calls.

    Attributes:
        tape: The Tape that created it.
        epoch: The tape's epoch in which `index` is valid.
        index: Its number among the values of that epoch.
        source: The array once it is computed, another value that this one is an alias of, or the
            exception that prevented its computation.
        is_shared: Something other than this object may reference the array.
    """

    __slots__ = ("dtype", "epoch", "index", "is_shared", "shape", "source", "tape")

    tape: Any
    epoch: object
    index: int
    source: Any
    is_shared: bool

    def get_array(self) -> jax.Array:
        """Return the array, running the tape if necessary."""
        with self.tape.lock:
            if self.source is None:
                self.tape.flush()
            source = self.source
            if isinstance(source, BaseException):
                raise RuntimeError(
                    f"This Tensor has no value, because the program that computes it raised "
                    f"{source!r}."
                ) from source
            self.tape.mark_shared(self)
        return source.get_array() if type(source) is Deferred else source

    to_concrete_value = get_array

    def __array__(self, *args: Any, **kwargs: Any) -> np.ndarray:
        return np.asarray(self.get_array(), *args, **kwargs)

    def __float__(self) -> float:
        return float(self.get_array())


def to_jax(value: Any) -> Any:
    """Return `value` in a form that JAX functions accept in the current trace."""
    if type(value) is not Deferred or value.tape.accepts_tracers():
        return value
    return value.get_array()
