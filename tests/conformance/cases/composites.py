"""Higher-order operators, and operators on Python containers."""

from tests.conformance.case import Normal, make_expression_cases

CASES = make_expression_cases("x", [
    "ops.jvp(ops.square, x, x + 1)",
    "ops.vmap(nn.Softmax(0), 1)(x)",
    "ops.Primitive('MakeTuple')(x, ops.Primitive('Add')(x, x))",
    "ops.add_flags(nn.ReLU(), has_effect=True)(x)",
    "ops.make_range(1, 7, x.shape[0])",
], Normal(2, 3), grad=False)  # fmt: skip
