"""A line search for the strong Wolfe conditions (Nocedal and Wright, 1999, algorithm 3.5)."""

import warnings
from typing import NamedTuple

import numpy as np
from scipy import optimize

from jaxms.core.tensor import Tensor
from jaxms.scipy.optimize._objective import HostObjective, TensorFunction, to_vector


class LineSearchResults(NamedTuple):
    """The step `a_k` with its value `f_k` and gradient `g_k`. `status` is 1 if it `failed`."""

    failed: bool
    nit: int
    nfev: int
    ngev: int
    k: int
    a_k: float
    f_k: float
    g_k: Tensor
    status: int


def search_step(
    objective: HostObjective, x: np.ndarray, direction: np.ndarray, **options: object
) -> tuple[float, float, np.ndarray | None]:
    """Return the step size, the value there, and the gradient there or None on failure."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The line search algorithm|Rounding errors prevent")
        step, _, _, value, initial_value, _ = result = optimize.line_search(
            objective.compute_value, objective.compute_gradient, x, direction, **options
        )
    return (0.0, initial_value, None) if step is None else (step, value, result[-1])


def line_search(
    f: TensorFunction,
    xk: Tensor,
    pk: Tensor,
    jac: TensorFunction | None = None,
    gfk: Tensor | None = None,
    old_fval: Tensor | float | None = None,
    old_old_fval: Tensor | float | None = None,
    c1: float = 1e-4,
    c2: float = 0.9,
    maxiter: int = 20,
) -> LineSearchResults:
    """Search from `xk` in the direction `pk`.

    Args:
        f: The objective.
        xk: The start.
        pk: The direction.
        jac: The gradient of `f`; by default, from automatic differentiation.
        gfk: The gradient at `xk`, if it is known.
        old_fval: The value at `xk`, if it is known.
        old_old_fval: The value at the point before `xk`, which determines the first trial step.
        c1: The constant of the sufficient decrease condition.
        c2: The constant of the curvature condition.
        maxiter: The maximum number of times that the step grows.
    """
    objective, x, direction = HostObjective(f, jac, xk), to_vector(xk), to_vector(pk)
    step, value, gradient = search_step(
        objective,
        x,
        direction,
        gfk=None if gfk is None else to_vector(gfk),
        old_fval=None if old_fval is None else float(old_fval),
        old_old_fval=None if old_old_fval is None else float(old_old_fval),
        c1=c1,
        c2=c2,
        maxiter=maxiter,
    )
    failed, trial_count = gradient is None, objective.value_count - (old_fval is None)
    if gradient is None:
        gradient = objective.compute_gradient(x + step * direction)
    return LineSearchResults(
        failed,
        trial_count,
        objective.value_count,
        objective.gradient_count,
        trial_count + 1,
        float(step),
        float(value),
        objective.to_tensor(gradient),
        int(failed),
    )
