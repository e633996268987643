"""Inputs and tolerances that several families of cases use."""

from tests.conformance.case import Normal, make_array

# MindSpore's CPU kernels approximate tanh, with errors up to 1e-4.
TANH_TOLERANCE = 5e-4
# Includes 0 and 6, where ReLU, ReLU6 and Abs are not differentiable.
BOUNDARY_VALUES = make_array([-7, -1, 0, 0.5, 6, 7])
DIVIDENDS = make_array([-7, 7, -7, 6], "int32")
DIVISORS = make_array([2, 2, -2, 3], "int32")
TIED_VALUES = make_array([[1, 3, 3], [2, 2, 2]])
IMAGE = Normal(2, 4, 7, 6)
