"""Layers with PyTorch's signatures and parameter names."""

from jaxms.mint.nn import functional
from jaxms.mint.nn._activations import *
from jaxms.mint.nn._convolution import *
from jaxms.mint.nn._losses import *
from jaxms.mint.nn._normalization import *
from jaxms.mint.nn._windows import *
from jaxms.nn import (
    AdaptiveAvgPool2d,
    AdaptiveAvgPool3d,
    AdaptiveMaxPool2d,
    Cell,
    Identity,
    L1Loss,
    Linear,
    PixelShuffle,
    ReLU,
    SoftMarginLoss,
)
from jaxms.nn import HShrink as Hardshrink
from jaxms.nn import HSigmoid as Hardsigmoid
from jaxms.nn import HSwish as Hardswish
from jaxms.nn import SoftShrink as Softshrink
