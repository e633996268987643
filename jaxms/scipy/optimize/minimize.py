"""Minimization by BFGS, L-BFGS or an augmented Lagrangian."""

import collections
import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import optimize

from jaxms.core.tensor import Tensor
from jaxms.scipy.optimize._lagrange import LagrangeResults, minimize_lagrangian
from jaxms.scipy.optimize._objective import HostObjective, TensorFunction, to_vector
from jaxms.scipy.optimize.line_search import search_step
from jaxms.validation import ArgumentValidator


class OptimizeResults(NamedTuple):
    """`status` is 0 on convergence, 1 at `maxiter`, and 3 if a line search failed."""

    x: Tensor
    success: bool
    status: int
    fun: float
    jac: Tensor
    hess_inv: Tensor | None
    nfev: int
    njev: int
    nit: int


def _minimize_quasi_newton(
    objective: HostObjective,
    x0: Tensor,
    history_size: int | None = None,
    maxiter: int | None = None,
    norm: float = math.inf,
    gtol: float = 1e-5,
    line_search_maxiter: int = 10,
) -> OptimizeResults:
    """Run L-BFGS, or without `history_size`, BFGS."""
    x = to_vector(x0)
    maxiter = 200 * x.size if maxiter is None else maxiter
    value, gradient = objective.compute_value(x), objective.compute_gradient(x)
    previous_value = value + np.linalg.norm(gradient) / 2  # the first trial step has length ≈ 1
    inverse_hessian: Any = None
    history: collections.deque[np.ndarray] = collections.deque(maxlen=history_size)
    iteration = status = 0
    while not np.linalg.norm(gradient, norm) < gtol:
        if iteration == maxiter:
            status = 1
            break
        direction = -(gradient if inverse_hessian is None else inverse_hessian @ gradient)
        step, next_value, next_gradient = search_step(
            objective,
            x,
            direction,
            gfk=gradient,
            old_fval=value,
            old_old_fval=previous_value,
            maxiter=line_search_maxiter,
        )
        if next_gradient is None:
            status = 3
            break
        s, y = step * direction, next_gradient - gradient
        x, gradient, previous_value, value = x + s, next_gradient, value, next_value
        iteration += 1
        if history_size is None:
            inverse_hessian = _update_inverse_hessian(inverse_hessian, s, y)
        else:
            history.append(np.stack([s, y]))
            # SciPy's recursion starts from the identity, so the scale is applied around it.
            scale, (steps, changes) = s @ y / (y @ y), np.stack(history, 1)
            inverse_hessian = scale * optimize.LbfgsInvHessProduct(steps, changes * scale)
    if inverse_hessian is None and history_size is None:
        inverse_hessian = np.eye(x.size)
    return OptimizeResults(
        objective.to_tensor(x),
        status == 0,
        status,
        value,
        objective.to_tensor(gradient),
        Tensor(inverse_hessian, x0.dtype) if history_size is None else None,
        objective.value_count,
        objective.gradient_count,
        iteration,
    )


def _update_inverse_hessian(matrix: np.ndarray | None, s: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Apply the BFGS update for the step `s` and the gradient change `y`. None is the identity."""
    matrix = np.eye(len(s)) if matrix is None else matrix
    rho, product = 1 / (s @ y), matrix @ y
    cross_term = rho * np.outer(s, product)
    return matrix - cross_term - cross_term.T + rho * (1 + rho * y @ product) * np.outer(s, s)


def minimize(
    func: TensorFunction,
    x0: Tensor,
    args: tuple[object, ...] = (),
    method: str | None = None,
    jac: TensorFunction | None = None,
    hess: None = None,
    hessp: None = None,
    bounds: None = None,
    constraints: Sequence[TensorFunction] = (),
    tol: float | Sequence[float] | None = None,
    callback: None = None,
    options: Mapping[str, Any] | None = None,
) -> OptimizeResults | LagrangeResults:
    """Minimize the scalar `func(x, *args)`, starting from `x0`.

    Args:
        func: The objective.
        x0: The start.
        args: Further arguments of `func`.
        method: "BFGS", "LBFGS" or "Lagrange".
        jac: For "BFGS" and "LBFGS", the gradient `jac(x)`; by default, it is derived from `func`.
        hess: Not supported.
        hessp: Not supported.
        bounds: Not supported. "Lagrange" has the options `lower` and `upper`.
        constraints: For "Lagrange", functions that must not be positive.
        tol: For "Lagrange", the accepted value of each constraint. Otherwise the default `gtol`.
        callback: Not supported.
        options: `maxiter`, `norm`, `gtol`, `line_search_maxiter`, and for "LBFGS" `history_size`.
            For "Lagrange", those of `minimize_lagrangian`.
    """
    validator, options = ArgumentValidator("minimize"), dict(options or {})
    method = validator.check_choice("method", method or "", ("BFGS", "LBFGS", "Lagrange"))
    validator.check_type("args", args, tuple, "a tuple")
    unsupported: dict[str, object] = {
        "hess": hess,
        "hessp": hessp,
        "bounds": bounds,
        "callback": callback,
    }
    unsupported |= {"jac": jac} if method == "Lagrange" else {"constraints": constraints or None}
    for name, value in unsupported.items():
        validator.check_supported(name, value, None)

    def compute_objective(*inputs: Tensor) -> Tensor:
        return func(*inputs, *args)

    if method == "Lagrange":
        return minimize_lagrangian(compute_objective, x0, constraints, tol, **options)
    if tol is not None:
        options.setdefault("gtol", tol)
    if method == "LBFGS":
        options.setdefault("history_size", 20)
    return _minimize_quasi_newton(HostObjective(compute_objective, jac, x0), x0, **options)
