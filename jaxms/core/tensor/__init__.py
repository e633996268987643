"""Tensor, its views and methods, and the operation boundary."""

from jaxms.core.tensor.storage import wrap_array
from jaxms.core.tensor.tensor import Tensor
