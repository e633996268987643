"""Gradient clipping by norm."""

from collections.abc import Sequence
from typing import TypeVar

from jaxms import functional as F
from jaxms.core.state import trees
from jaxms.core.tensor import Tensor
from jaxms.core.tensor.boundary import (
    apply_operation,
)
from jaxms.ops._arrays import stack
from jaxms.validation import ArgumentValidator

__all__ = ["Tensors", "clip_by_global_norm", "clip_by_norm"]

Tensors = TypeVar("Tensors", bound=Tensor | Sequence[Tensor])


def _compute_global_norm(x: Tensor | Sequence[Tensor], p: float) -> Tensor:
    upcast = (leaf.float() if leaf.itemsize < 4 else leaf for leaf in trees.flatten(x)[0])
    norms = [apply_operation(F.lp_norm, leaf, None, p).float() for leaf in upcast]
    return apply_operation(F.lp_norm, stack(norms), None, p)


def _scale_tensors(x: Tensors, factor: Tensor) -> Tensors:
    return trees.map_leaves(lambda leaf: (leaf * factor).to(leaf.dtype), x)


def clip_by_global_norm(x: Tensors, clip_norm: float = 1.0, use_norm: None = None) -> Tensors:
    """Scale a Tensor, or a tuple of them, to a global L2 norm of at most `clip_norm`."""
    validator = ArgumentValidator("clip_by_global_norm")
    validator.check_equal("use_norm", use_norm, None)
    max_norm = validator.check_number("clip_norm", clip_norm, "(0, inf)")
    return _scale_tensors(x, max_norm / _compute_global_norm(x, 2).maximum(max_norm))


def clip_by_norm(
    x: Tensors, max_norm: float, norm_type: float = 2.0, error_if_nonfinite: bool = False
) -> Tensors:
    """Scale a Tensor, or a list of them, to a global p-norm of at most `max_norm`."""
    global_norm = _compute_global_norm(x, float(norm_type))
    if error_if_nonfinite and not global_norm.isfinite():
        raise ArgumentValidator("clip_by_norm").make_error(
            RuntimeError, "x", "of finite norm if 'error_if_nonfinite' is True", float(global_norm)
        )
    return _scale_tensors(x, (max_norm / (global_norm + 1e-6)).minimum(1))
