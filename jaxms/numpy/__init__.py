"""`mindspore.numpy`: NumPy's names on Tensors. Python numbers become int32 or float32."""

from math import e, inf, nan, pi

from jaxms.core.runtime.dtypes import (
    bool_,
    float16,
    float32,
    float64,
    int8,
    int16,
    int32,
    int64,
    uint8,
    uint16,
    uint32,
    uint64,
)
from jaxms.numpy import fft
from jaxms.numpy._calculus import *
from jaxms.numpy._creation import *
from jaxms.numpy._dtypes import *
from jaxms.numpy._elementwise import *
from jaxms.numpy._indices import *
from jaxms.numpy._linalg import *
from jaxms.numpy._logic import *
from jaxms.numpy._reductions import *
from jaxms.numpy._shapes import *
from jaxms.numpy._statistics import *
from jaxms.numpy._ufuncs import *

PINF, NINF = inf, -inf
int_, uint, float_ = int32, uint32, float32
