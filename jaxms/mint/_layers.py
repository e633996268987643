"""The functions of neural networks that `mint` exports at its top level."""

from jaxms import functional as F
from jaxms import ops
from jaxms.core.tensor import Tensor
from jaxms.core.tensor.boundary import apply_operation

__all__ = [
    "batch_norm_elemt", "batch_norm_gather_stats_with_counts", "batch_norm_stats", "conv_tbc",
    "npu_gelu",
]  # fmt: skip


def _expand_channels(vector: Tensor, ndim: int) -> Tensor:
    return vector.reshape(-1, *[1] * (ndim - 2))


def batch_norm_stats(input: Tensor, eps: float) -> tuple[Tensor, Tensor]:
    """Return each channel's mean and 1/√(variance + eps), for an input [N, C, ...]."""
    x, axes = input.float() if input.itemsize < 4 else input, (0, *range(2, input.ndim))
    return x.mean(axes), ops.rsqrt(apply_operation(F.var, x, axes) + eps)


def batch_norm_elemt(
    input: Tensor,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    mean: Tensor | None = None,
    invstd: Tensor | None = None,
    eps: float = 1e-05,
) -> Tensor:
    """Return (input − mean)·invstd·weight + bias, by channel. `invstd` already includes `eps`."""
    x = input
    for operation, vector in ((F.sub, mean), (F.mul, invstd), (F.mul, weight), (F.add, bias)):
        if vector is not None:
            x = apply_operation(operation, x, _expand_channels(vector, input.ndim))
    return x.to(input.dtype)


def batch_norm_gather_stats_with_counts(
    input: Tensor,
    mean: Tensor,
    invstd: Tensor,
    running_mean: Tensor | None = None,
    running_var: Tensor | None = None,
    momentum: float = 0.1,
    eps: float = 1e-05,
    counts: Tensor | None = None,
) -> tuple[Tensor, Tensor]:
    """Merge the results of `batch_norm_stats`, [parts, C], for parts of `counts` elements.

    The running statistics are updated in place, with the unbiased variance. By default, each part
    has as many elements as a channel of `input`.
    """
    if counts is None:
        counts = mean.new_full(mean.shape[:1], input.size // input.shape[1])
    total = counts.sum()
    weights = (counts / total)[:, None]
    merged_mean = (weights * mean).sum(0)
    variance = (weights * (invstd**-2 - eps + (mean - merged_mean) ** 2)).sum(0)
    updates = ((running_mean, merged_mean), (running_var, variance * total / (total - 1)))
    for running, value in updates:
        if running is not None:
            running.copy_(running + momentum * (value - running))
    return merged_mean, ops.rsqrt(variance + eps)


def conv_tbc(input: Tensor, weight: Tensor, bias: Tensor, pad: int = 0) -> Tensor:
    """Convolve a sequence [T, B, C] with a kernel [K, C, out] over time, with zero padding."""
    x = ops.pad(input.permute(1, 2, 0), (pad, pad))[:, :, None]
    y = apply_operation(F.conv2d, x, weight.permute(2, 1, 0)[:, :, None])
    return y[:, :, 0].permute(2, 0, 1) + bias


def npu_gelu(input: Tensor, approximate: str = "none") -> Tensor:
    """Return x·Φ(x), or with "tanh" its approximation."""
    return ops.gelu(input, approximate=approximate)
