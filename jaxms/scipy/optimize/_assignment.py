"""The linear assignment problem."""

import sys

import numpy as np
from scipy import optimize

from jaxms.core.runtime import dtypes
from jaxms.core.tensor import Tensor
from jaxms.validation import ArgumentValidator

_NO_LIMIT = Tensor(sys.maxsize)


def linear_sum_assignment(
    cost_matrix: Tensor, maximize: bool, dimension_limit: Tensor | int = _NO_LIMIT
) -> tuple[Tensor, Tensor]:
    """Return the rows and the columns of the matching that has the lowest or highest total cost.

    Only the first `dimension_limit` columns take part. Both results are padded with −1 to the
    smaller dimension of `cost_matrix`.
    """
    validator = ArgumentValidator("linear_sum_assignment")
    validator.check_bool("maximize", maximize)
    validator.check_equal("cost_matrix.ndim", cost_matrix.ndim, 2)
    limit = int(dimension_limit)
    if limit != sys.maxsize:
        validator.check_number("dimension_limit", limit, f"[1, {cost_matrix.shape[1]}]")
    matches = optimize.linear_sum_assignment(cost_matrix.numpy()[:, :limit], maximize)
    padding = (0, min(cost_matrix.shape) - len(matches[0]))
    rows, columns = (np.pad(indices, padding, constant_values=-1) for indices in matches)
    return Tensor(rows, dtypes.int64), Tensor(columns, dtypes.int64)
