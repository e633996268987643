"""Operators, as classes (`ops.Add()(x, y)`) and as functions (`ops.add(x, y)`).

They have MindSpore's signatures and call `jaxms.functional`, which contains the mathematics.
"""

from jaxms.core.transforms.autodiff import get_grad, grad, jvp, value_and_grad, vjp
from jaxms.core.transforms.jacobians import derivative, jacfwd, jacrev, jet, linearize
from jaxms.core.transforms.vmap import vmap
from jaxms.ops._activations import *
from jaxms.ops._adaptive_pooling import *
from jaxms.ops._arrays import *
from jaxms.ops._assignment import *
from jaxms.ops._attention import *
from jaxms.ops._axes import *
from jaxms.ops._bitwise import *
from jaxms.ops._boxes import *
from jaxms.ops._channel_dropout import *
from jaxms.ops._clipping import *
from jaxms.ops._collectives import *
from jaxms.ops._color import *
from jaxms.ops._complex_numbers import *
from jaxms.ops._composites import *
from jaxms.ops._compound_arithmetic import *
from jaxms.ops._convolution_variants import *
from jaxms.ops._creation import *
from jaxms.ops._cumulative import *
from jaxms.ops._custom import Custom, PyFunc
from jaxms.ops._debugging import *
from jaxms.ops._decompositions import *
from jaxms.ops._dense import *
from jaxms.ops._diagonals import *
from jaxms.ops._elementwise import *
from jaxms.ops._embeddings import *
from jaxms.ops._fft import *
from jaxms.ops._float_status import *
from jaxms.ops._floating_point import *
from jaxms.ops._folding import *
from jaxms.ops._fused_optimizers import *
from jaxms.ops._gradient_hooks import *
from jaxms.ops._in_place import *
from jaxms.ops._indexing import *
from jaxms.ops._inference_attention import *
from jaxms.ops._label_sequences import *
from jaxms.ops._linalg import *
from jaxms.ops._loops import *
from jaxms.ops._losses import *
from jaxms.ops._margin_losses import *
from jaxms.ops._matmul_ops import *
from jaxms.ops._multi_head_attention import *
from jaxms.ops._normalization import *
from jaxms.ops._optimizers import *
from jaxms.ops._order_statistics import *
from jaxms.ops._parameter_scatters import *
from jaxms.ops._point_to_point import *
from jaxms.ops._pooling import *
from jaxms.ops._primitive import Primitive
from jaxms.ops._products import *
from jaxms.ops._rectifiers import *
from jaxms.ops._recurrent import *
from jaxms.ops._reductions import *
from jaxms.ops._resampling import *
from jaxms.ops._resizing import *
from jaxms.ops._sampling import *
from jaxms.ops._scalars import *
from jaxms.ops._scatters import *
from jaxms.ops._sequences import *
from jaxms.ops._shape_ops import *
from jaxms.ops._signal import *
from jaxms.ops._sparse import *
from jaxms.ops._sparse_operators import *
from jaxms.ops._sparse_optimizers import *
from jaxms.ops._special_functions import *
from jaxms.ops._statistics import *
from jaxms.ops._stochastic import *
from jaxms.ops._transcendental import *
from jaxms.ops._unary import *
from jaxms.ops._uneven_collectives import *
from jaxms.ops._user_primitives import *
from jaxms.ops._windows import *
