"""Type aliases for the arguments of layers, optimizers and training wrappers."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TypeAlias

import numpy as np

from jaxms.core.cell import Cell
from jaxms.core.tensor import Tensor
from jaxms.core.variables.initializers import Initializer
from jaxms.core.variables.parameter import Parameter
from jaxms.typing import PyTree

InitializerLike: TypeAlias = Initializer | str | float | Tensor | np.ndarray
"""An Initializer, its name, a constant or the initial values."""
Activation: TypeAlias = str | Callable[[Tensor], Tensor] | None
"""A name for `get_activation`, a Cell, an operator or a function. None is the identity."""
Network: TypeAlias = Callable[..., PyTree]
"""A Cell, a Flax module or a function."""
Gradients: TypeAlias = Sequence[Tensor]
"""One gradient for each parameter, in the same order."""
LearningRate: TypeAlias = float | Iterable[float] | Tensor | Cell
"""A constant, one value for each step, or a Cell that maps the step to the value."""
WeightDecay: TypeAlias = float | Cell
"""A constant, or a Cell that maps the step to the value."""
ParameterGroups: TypeAlias = Iterable[Parameter] | Iterable[Mapping[str, object]]
"""Parameters, or groups of them with their own hyperparameters. See `Optimizer`."""
