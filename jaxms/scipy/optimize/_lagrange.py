"""The augmented Lagrangian method (Nocedal and Wright, 1999, framework 17.3), with Adam inside."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from jaxms import log, nn, ops
from jaxms.core.tensor import Tensor
from jaxms.core.transforms.autodiff import value_and_grad
from jaxms.core.variables.parameter import Parameter
from jaxms.scipy.optimize._objective import TensorFunction
from jaxms.typing import TensorData
from jaxms.validation import ArgumentValidator


class LagrangeResults(NamedTuple):
    """The best feasible point, with its objective and constraints; `x0` unless it `succeeded`."""

    succeeded: bool
    best_value: np.ndarray
    object_value: np.ndarray
    loss_value: np.ndarray


def _map_into_bounds(x: Tensor, lower: TensorData | None, upper: TensorData | None) -> Tensor:
    if upper is None:
        return x if lower is None else x * x + lower
    if lower is None:
        return -x * x + upper
    return x.sigmoid() * (Tensor(upper) - lower) + lower


def minimize_lagrangian(
    func: TensorFunction,
    x0: Tensor,
    constraints: Sequence[TensorFunction],
    save_tol: TensorData | None = None,
    obj_weight: float = 1.0,
    lower: TensorData | None = None,
    upper: TensorData | None = None,
    learning_rate: float = 0.1,
    coincide_fun: TensorFunction | None = None,
    rounds: int = 10,
    steps: int = 1000,
    log_sw: bool = False,
) -> LagrangeResults:
    """Minimize `func` subject to constraints that must not be positive.

    Args:
        func: The objective.
        x0: The start, before it is mapped into the bounds.
        constraints: Functions of the same arguments as `func`.
        save_tol: A point is feasible if each constraint is below this, by default 1.
        obj_weight: The factor of the objective in the Lagrangian.
        lower: The lower bound of the point.
        upper: The upper bound of the point.
        learning_rate: That of Adam.
        coincide_fun: Computes, once for each point, a second argument for the other functions.
        rounds: The number of updates of the multipliers or the penalty.
        steps: The number of Adam steps in each round.
        log_sw: Log each step.
    """
    validator = ArgumentValidator("minimize")
    validator.check_int("len(constraints)", len(constraints), 1)
    tolerances = np.ones(len(constraints)) if save_tol is None else np.asarray(save_tol)
    validator.check_equal("tol.shape", tolerances.shape, (len(constraints),))
    variable = Parameter(x0, name="x")
    optimizer = nn.Adam([variable], learning_rate)

    def compute_lagrangian(multipliers: Tensor, penalty: Tensor) -> tuple[Tensor, ...]:
        x = _map_into_bounds(variable, lower, upper)
        inputs = (x,) if coincide_fun is None else (x, coincide_fun(x))
        objective = func(*inputs)
        values = ops.stack([constraint(*inputs).reshape(()) for constraint in constraints])
        excess = (values + multipliers / penalty).clamp(0)
        return (
            obj_weight * objective + penalty / 2 * excess.square().sum(),
            x + 0,
            objective,
            values,
        )

    differentiate = value_and_grad(compute_lagrangian, None, [variable], has_aux=True)
    multipliers, penalty, accepted_violation = np.ones(len(constraints)), 1.0, 1.0
    best = None
    for round_index in range(rounds):
        arguments = Tensor(multipliers, x0.dtype), Tensor(penalty, x0.dtype)
        for step in range(steps):
            outputs, gradients = differentiate(*arguments)
            optimizer(gradients)
            x, objective, values = (np.array(output) for output in outputs[1:])
            if log_sw:
                log.info(f"round {round_index}, step {step}: objective {objective}, {values}")
            best = best or LagrangeResults(False, np.array(x0), objective, np.ones_like(values))
            # A feasible point is better than an infeasible start, whatever its objective.
            if (values < tolerances).all() and (objective < best.object_value or not best[0]):
                best = LagrangeResults(True, x, objective, values)
        if np.linalg.norm(np.maximum(values, -multipliers / penalty)) <= accepted_violation:
            multipliers = np.maximum(multipliers + penalty * values, 0)
            accepted_violation /= penalty**0.9
        else:
            penalty *= 1.1
            accepted_violation = penalty**-0.1
    if best is None:
        raise validator.make_error(ValueError, "rounds * steps", "at least 1", rounds * steps)
    return best
