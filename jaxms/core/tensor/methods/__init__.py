"""The operators and methods of Tensor, one mixin for each family.

Each method has MindSpore's signature and forwards to `jaxms.functional`. Where MindSpore overloads
a method, `typing.overload` declares the signatures, and one implementation accepts them all. Its
parameters default to None, so that an argument passed under two names is detected.
"""

from jaxms.core.tensor.methods.arithmetic import ArithmeticMethods
from jaxms.core.tensor.methods.elementwise import ElementwiseMethods
from jaxms.core.tensor.methods.indexing import IndexingMethods
from jaxms.core.tensor.methods.linalg import LinalgMethods
from jaxms.core.tensor.methods.rearrangement import RearrangementMethods
from jaxms.core.tensor.methods.reductions import ReductionMethods
from jaxms.core.tensor.methods.sampling import SamplingMethods
from jaxms.core.tensor.methods.scatters import ScatterMethods
from jaxms.core.tensor.methods.selection import SelectionMethods
from jaxms.core.tensor.methods.statistics import StatisticsMethods
from jaxms.core.tensor.methods.unary import UnaryMethods
from jaxms.core.tensor.methods.windows import WindowMethods


class TensorMethods(
    ArithmeticMethods,
    ElementwiseMethods,
    LinalgMethods,
    SamplingMethods,
    StatisticsMethods,
    UnaryMethods,
    ReductionMethods,
    IndexingMethods,
    RearrangementMethods,
    ScatterMethods,
    SelectionMethods,
    WindowMethods,
):
    """All mixins combined."""

    __slots__ = ()
