"""Special functions, cumulative sums, norms and contractions."""

from tests.conformance.case import (
    Case,
    Integers,
    Normal,
    Positive,
    Probabilities,
    make_array,
    make_expression_cases,
    make_operator_cases,
)
from tests.conformance.shared_inputs import DIVIDENDS, DIVISORS

CASES = [
    *make_operator_cases("Tan Asin ACos Atan Erf Expm1 Log1p tan asin acos atan erf expm1 log1p", Probabilities(4)),
    *make_operator_cases("Ceil Sign Round Rint ceil sign round", make_array([-2.5, -0.4, 0, 0.5, 1.5, 2.6]), grad=False),
    *make_operator_cases("IsNan IsInf isnan isinf", make_array([1, float("inf"), float("nan")])),
    *make_operator_cases("Atan2 atan2 pows", Positive(2, 3), Normal(3)),
    *make_operator_cases("Mod fmod BitwiseAnd BitwiseOr lt ne", DIVIDENDS, DIVISORS),
    *make_expression_cases("x, y", ["ops.AddN()((x, y, x))", "ops.addn([x, y])", "ops.masked_fill(x, y > 0, 2.0)", "ops.Inv()(x)"], Normal(2, 3), Normal(2, 3)),
    *make_operator_cases("Elu elu HSigmoid HSwish hardsigmoid hardswish logsigmoid", Normal(3, 4)),
    *(Case(f"nn.{layer}", make_array([-7, -2.5, -1, 0.5, 2, 4])) for layer in ("ELU()", "HSigmoid()", "HSwish()", "LogSigmoid()")),
    *make_expression_cases("x", [
        "ops.CumSum()(x, 1)", "ops.CumSum(True, True)(x, -2)", "ops.CumSum(exclusive=True)(x, 2)", "ops.cumsum(x, 0)", "x.cumsum()",
        "ops.ReduceProd(True)(x, (0, 2))", "x.prod(1)", "ops.ArgMinWithValue(1, True)(x)[::-1]", "x.amax(1) + x.amin(1)",
        "ops.LpNorm((1, 2), 3, True)(x)", "ops.LpNorm(-1, 1)(x)", "ops.norm(x)", "ops.norm(x, 1, 2, True)", "ops.norm(x[0], 'fro')", "x.norm(dim=1)",
        "ops.L2Loss()(x)", "ops.clip_by_global_norm((x, x[0] * 2), 1.5)", "ops.clip_by_norm([x, x * 2], 2.0)", "nn.ClipByNorm()(x, Tensor([1.5]))",
    ], Normal(2, 3, 4)),
    *make_expression_cases("x", ["x.cumsum(0)", "x.prod()"], Integers(5, 4, low=1)),
    *make_expression_cases("x, y", [
        "ops.tensor_dot(x, y, ((0, 2), (2, 1)))", "ops.dot(x, y)", "nn.MatMul(transpose_x2=True)(x[0], y.swapaxes(1, 2))",
    ], Normal(2, 3, 4), Normal(5, 4, 2)),
    *make_expression_cases("x", ["ops.inverse(x + ops.eye(3) * 4)", "(x + ops.eye(3) * 4).inverse()"], Normal(3, 3), grad=False),
    Case("lambda x: (ops.round(x, decimals=0), ops.Round()(x, 0))", Normal(4), grad=False),
    Case("lambda x, y: (ops.tensor_div(x, y), ops.tensor_floordiv(x, y), ops.Inv()(y - 1))", DIVIDENDS, DIVISORS),
]  # fmt: skip
