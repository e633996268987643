"""MindSpore's `mint` API: the operations of `jaxms.ops`, with PyTorch's signatures.

A function whose signature and results are those of `ops` is that function. The subpackages
`optim` and `distributed` load on first use.
"""

from jaxms.core.tensor import Tensor
from jaxms.mint import linalg, special
from jaxms.mint._arrays import *
from jaxms.mint._creation import *
from jaxms.mint._elementwise import *
from jaxms.mint._layers import *
from jaxms.mint._products import *
from jaxms.mint._random import *
from jaxms.mint._reductions import *
from jaxms.mint.nn.functional import conv2d

from jaxms.ops import (  # isort: skip
    abs, acos, acosh, addbmm, addcdiv, addcmul, addmm, addmv, arange, arccos, arccosh, arcsin,
    arcsinh, arctan, arctan2, arctanh, asin, asinh, atan, atan2, atanh, baddbmm, bitwise_and,
    bitwise_or, bitwise_xor, broadcast_to, ceil, clamp, cos, cosh, cross, div, divide, dstack,
    einsum, eq, erf, erfc, erfinv, exp, exp2, expm1, eye, flip, float_power, floor, floor_divide,
    fmod, full, full_like, gcd, ge, greater, greater_equal, gt, hstack, imag, inverse, isclose,
    isfinite, isinf, isneginf, le, lerp, less, less_equal, log, log10, log1p, log2, logaddexp,
    logaddexp2, logical_and, logical_not, logical_or, logical_xor, logsumexp, lt, masked_select,
    matmul, maximum, minimum, mm, mul, nan_to_num, ne, neg, negative, nonzero, not_equal, ones_like,
    outer, polar, pow, ravel, real, reciprocal, reshape, roll, round, rsqrt, searchsorted, sign,
    sin, sinc, sinh, square, swapaxes, t, take, tan, tile, tril, triu, trunc, unbind,
    unique_consecutive, unsqueeze, xlogy, zeros_like,
)  # fmt: skip

clip, fix = clamp, trunc
