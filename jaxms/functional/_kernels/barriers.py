"""Control over where XLA writes an intermediate value to memory."""

from jax import Array

from jaxms.functional._kernels.cpu import windows
from jaxms.functional._kernels.dispatch import dispatch


@dispatch(windows.materialize)
def materialize(x: Array) -> Array:
    """Return x. A kernel may write it to memory here, instead of fusing it into each consumer."""
    return x
