"""The optimizers of `experimental.optim`, with the state that `mint` stores in checkpoints."""

from typing import Any, ClassVar

import numpy as np

from jaxms import ops
from jaxms.core.tensor import Tensor
from jaxms.core.variables.parameter import Parameter
from jaxms.experimental import optim
from jaxms.experimental.optim._base import Group, StateFields
from jaxms.functional import _update_rules as rules


class Adam(optim.Adam):
    """Adam, with weight decay added to the gradient. `eps` is added to the bias-corrected √v."""

    _rule = rules.step_adamw
    _get_options = optim.AdamW._get_options

    def _make_counter(self, name: str) -> Parameter:
        return Parameter(np.zeros(1, np.float32), name)


class AdamW(optim.AdamW):
    """Adam with decoupled weight decay. `state_step` is the index of the last step."""

    def _make_counter(self, name: str) -> Parameter:
        return Parameter(np.full(1, -1, np.float32), name)

    def _advance_counter(self) -> Tensor:
        return ops.assign_add(self.state_step, 1) + 1


class FusedAdamW(AdamW):
    """AdamW, which already updates each group in one operation."""


class SGD(optim.SGD):
    """Gradient descent with optional momentum and dampening."""

    _rule = rules.step_sgd_by_count
    _state_fields: ClassVar[StateFields] = {"accum": ("momentum_buf", 0.0)}
    _counter_name = "step_t"

    def _get_options(self, group: Group, step: Any) -> dict[str, Any]:
        return super()._get_options(group, step) | {"step": step}
