"""Running an update rule on state that is stored in MindSpore's Parameters."""

from collections.abc import Mapping
from typing import Any, ClassVar

from jaxms.core.tensor import Tensor
from jaxms.core.variables.parameter import Parameter, ParameterTuple
from jaxms.functional._update_operations import restrict_to_rows_with_gradient
from jaxms.functional._update_rules import Rule
from jaxms.nn._optimizers.base import Optimizer
from jaxms.nn._typing import Gradients
from jaxms.ops._optimizer_base import compute_updates, write_updates


class RuleOptimizer(Optimizer):
    """Applies an update rule to each weight separately, in at least float32."""

    # Takes `learning_rate` and the result of `_get_options` as keywords.
    _rule: ClassVar[Rule]
    _option_names: ClassVar[tuple[str, ...]] = ()
    # Whether the rule takes `weight_decay`. Otherwise it is added to the gradient.
    _has_decoupled_weight_decay: ClassVar[bool] = False
    # The attribute that stores each field of the rule's state: a Parameter that all weights share,
    # or a ParameterTuple with one for each weight.
    _attribute_by_state_field: dict[str, str]
    # Whether the rows of an embedding table that a batch does not use are left unchanged.
    use_lazy = False

    def _get_options(self) -> dict[str, Any]:
        """Return this step's hyperparameters. It is called once, before `global_step` advances."""
        return {name: getattr(self, name) for name in self._option_names}

    def construct(self, gradients: Gradients) -> tuple[bool, ...]:
        raw_gradients = gradients = self.flatten_gradients(gradients)
        if not self._has_decoupled_weight_decay:
            gradients = self.decay_weight(gradients)
        gradients = self.scale_grad(self.gradients_centralization(gradients))
        options = self._get_options()
        members = {
            field: getattr(self, name) for field, name in self._attribute_by_state_field.items()
        }
        # Writes are deferred, because every weight reads the old value of a shared Parameter.
        updates: list[tuple[Tensor, Tensor]] = []
        entries = zip(self.parameters, self._get_learning_rates(), self._weight_decays, strict=True)
        for index, (weight, learning_rate, weight_decay) in enumerate(entries):
            options["learning_rate"] = learning_rate
            if self._has_decoupled_weight_decay:
                options["weight_decay"] = self._evaluate_schedule(weight_decay)
            state = {
                field: member[index] if isinstance(member, ParameterTuple) else member
                for field, member in members.items()
            }
            updates += self._compute_updates(
                weight, gradients[index], raw_gradients[index], state, options
            )
        write_updates([*updates, (self.global_step, self.global_step + 1)])
        return (True,) * len(gradients)

    def _compute_updates(
        self,
        weight: Parameter,
        gradient: Tensor,
        raw_gradient: Tensor,
        state: Mapping[str, Parameter],
        options: Mapping[str, Any],
    ) -> list[tuple[Tensor, Tensor]]:
        rule = type(self)._rule
        if self.use_lazy and getattr(weight, "_has_sparse_gradient", False):
            rule = restrict_to_rows_with_gradient(rule)
            # Weight decay must not give a gradient to the unused rows.
            gradient = gradient * (raw_gradient != 0).any(tuple(range(1, weight.ndim)), True)
        return compute_updates(type(self).__name__, rule, [weight], [gradient], [state], options)
