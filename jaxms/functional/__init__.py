"""Pure functions on JAX arrays. They work under `jax.jit`, `grad`, `vmap` and `pmap`.

The backward rule of `f` is the public `f_grad` wherever that exists. Arguments annotated `Array`,
`Operand` or `Sequence[Array]` are traced. The others are static, and must be hashable: pass tuples,
not lists.

The examples print arrays to four decimal digits, and assume these imports:

    import jax
    import jax.numpy as jnp
    from jaxms import functional as F
"""

from jaxms.functional.activations import *
from jaxms.functional.adaptive_pooling import *
from jaxms.functional.arrays import *
from jaxms.functional.attention_ops import *
from jaxms.functional.bands import *
from jaxms.functional.bitwise import *
from jaxms.functional.boxes import *
from jaxms.functional.classification_losses import *
from jaxms.functional.collectives import *
from jaxms.functional.color import *
from jaxms.functional.complex_numbers import *
from jaxms.functional.compound_arithmetic import *
from jaxms.functional.concatenation import *
from jaxms.functional.convolution import *
from jaxms.functional.creation import *
from jaxms.functional.cumulative import *
from jaxms.functional.decoding import *
from jaxms.functional.decompositions import *
from jaxms.functional.diagonals import *
from jaxms.functional.elementwise import *
from jaxms.functional.embeddings import *
from jaxms.functional.floating_point import *
from jaxms.functional.folding import *
from jaxms.functional.gating import *
from jaxms.functional.grid_sampling import *
from jaxms.functional.indexing import *
from jaxms.functional.linalg import *
from jaxms.functional.losses import *
from jaxms.functional.margin_losses import *
from jaxms.functional.matmul_ops import *
from jaxms.functional.normalization import *
from jaxms.functional.pooling import *
from jaxms.functional.products import *
from jaxms.functional.rearrangement import *
from jaxms.functional.rectifiers import *
from jaxms.functional.recurrent import *
from jaxms.functional.reductions import *
from jaxms.functional.resampling import *
from jaxms.functional.rms_normalization import *
from jaxms.functional.scatters import *
from jaxms.functional.sequence_losses import *
from jaxms.functional.shape_ops import *
from jaxms.functional.sorting import *
from jaxms.functional.sparse import *
from jaxms.functional.special_functions import *
from jaxms.functional.spectral import *
from jaxms.functional.statistics import *
from jaxms.functional.stochastic import *
from jaxms.functional.transcendental import *
from jaxms.functional.unary import *
from jaxms.functional.updates import *
from jaxms.validation import OutOfRangeError
