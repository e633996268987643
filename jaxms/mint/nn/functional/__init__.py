"""The functions of `mint.nn`: those of `jaxms.ops`, with PyTorch's signatures."""

from jaxms.mint.nn.functional._activations import *
from jaxms.mint.nn.functional._losses import *
from jaxms.mint.nn.functional._normalization import *
from jaxms.mint.nn.functional._windows import *
from jaxms.ops import (
    adaptive_avg_pool1d,
    adaptive_avg_pool2d,
    adaptive_avg_pool3d,
    adaptive_max_pool2d,
    conv_transpose2d,
    cross_entropy,
    embedding,
    fold,
    gelu,
    grid_sample,
    group_norm,
    hardshrink,
    hardsigmoid,
    hardswish,
    interpolate,
    l1_loss,
    layer_norm,
    mse_loss,
    pixel_shuffle,
    prelu,
    relu,
    sigmoid,
    soft_margin_loss,
    softplus,
    softshrink,
    tanh,
    unfold,
)
from jaxms.ops import dense as linear
