"""Normalization, and other functions of features."""

from jaxms import functional as F
from jaxms import ops
from jaxms.core.tensor import Tensor
from jaxms.core.tensor.boundary import apply_operation
from jaxms.ops._normalization import normalize_batch
from jaxms.parallel.ranks import Group
from jaxms.typing import Axes
from jaxms.validation import ArgumentValidator

__all__ = ["batch_norm", "flatten", "normalize", "one_hot"]


def compute_batch_norm(
    x: Tensor,
    parameters: tuple[Tensor | None, Tensor | None, Tensor | None, Tensor | None],
    training: bool,
    momentum: float,
    eps: float,
    group: Group | None = None,
) -> Tensor:
    """Apply `normalize_batch` with (weight, bias, mean, variance), any of which may be None."""
    validator = ArgumentValidator("batch_norm")
    if x.ndim < 2:
        raise validator.make_error(ValueError, "input", "of rank 2 or more", x.shape)
    if not training and any(statistic is None for statistic in parameters[2:]):
        raise ValueError("For 'batch_norm', running statistics are required without 'training'.")
    dtype = next(y.dtype for y in (*parameters, x) if y is not None)
    weight, bias, mean, variance = (
        ops.full(x.shape[1:2], default, dtype=dtype) if parameter is None else parameter
        for parameter, default in zip(parameters, (1, 0, 0, 1), strict=True)
    )
    return normalize_batch(
        x, (weight, bias, mean, variance), momentum, group, is_training=training, epsilon=eps
    )[0]


def batch_norm(
    input: Tensor,
    running_mean: Tensor | None,
    running_var: Tensor | None,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    training: bool = False,
    momentum: float = 0.1,
    eps: float = 1e-5,
) -> Tensor:
    """Normalize each channel. With `training`, update the running statistics in place."""
    parameters = (weight, bias, running_mean, running_var)
    return compute_batch_norm(input, parameters, training, momentum, eps)


def flatten(input: Tensor, start_dim: int = 0, end_dim: int = -1) -> Tensor:
    """Merge the axes from `start_dim` to `end_dim`, inclusive."""
    return ops.flatten(input, start_dim=start_dim, end_dim=end_dim)


def normalize(input: Tensor, p: float = 2.0, dim: Axes = 1, eps: float = 1e-12) -> Tensor:
    """Divide by the p-norm along `dim`, or by `eps` if that is larger."""
    return input / apply_operation(F.lp_norm, input, dim, p, True).clamp(eps)


def one_hot(tensor: Tensor, num_classes: int = -1) -> Tensor:
    """Return int64 one-hot vectors. A `num_classes` of −1 is the largest index plus 1."""
    depth = int(tensor.max()) + 1 if num_classes == -1 else num_classes
    return ops.one_hot(tensor, depth).long()
