"""`mindspore.scipy`: SciPy's names on Tensors."""

from jaxms.scipy import fft, linalg, optimize
