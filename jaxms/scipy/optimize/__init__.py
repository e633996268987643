"""`mindspore.scipy.optimize`. The iterations run on the host, and the objective on the device."""

from jaxms.scipy.optimize._assignment import linear_sum_assignment
from jaxms.scipy.optimize.line_search import line_search
from jaxms.scipy.optimize.minimize import minimize

__all__ = ["line_search", "linear_sum_assignment", "minimize"]
