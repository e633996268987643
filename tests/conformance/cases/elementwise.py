"""Arithmetic, comparisons, logic and dtype promotion."""

from tests.conformance.case import (
    Booleans,
    Case,
    Integers,
    Normal,
    Positive,
    make_array,
    make_expression_cases,
    make_operator_cases,
)
from tests.conformance.shared_inputs import BOUNDARY_VALUES, DIVIDENDS, DIVISORS, TIED_VALUES

CASES = [
    *make_operator_cases("Add Sub Mul Maximum Minimum TensorAdd add sub mul maximum minimum", Normal(2, 3), Normal(3)),
    *make_operator_cases("RealDiv Div div Pow pow", Positive(2, 3), Positive(2, 1)),
    *make_operator_cases("FloorDiv FloorMod floor_div floor_divide floor_mod", Normal(2, 3), Positive(3), grad=False),
    *make_operator_cases("RealDiv Div FloorDiv FloorMod", DIVIDENDS, DIVISORS),
    *make_operator_cases("Maximum Minimum", TIED_VALUES, make_array([2, 3, 2])),
    *make_operator_cases("Equal NotEqual Less LessEqual Greater GreaterEqual", Integers(3, 2, 4), Integers(3, 4)),
    *make_operator_cases("equal not_equal less less_equal le greater gt greater_equal ge", TIED_VALUES, 2),
    *make_operator_cases("LogicalAnd LogicalOr logical_and logical_or", Booleans(2, 4), Booleans(4)),
    *make_operator_cases("LogicalNot logical_not", Booleans(5)),
    *make_operator_cases("bitwise_and bitwise_or", Integers(16, 5), Integers(16, 5)),
    *make_operator_cases("Neg Abs Square Exp Sin Cos Floor neg abs absolute square exp sin cos floor", BOUNDARY_VALUES),
    *make_operator_cases("Sqrt Rsqrt Reciprocal Log sqrt rsqrt reciprocal log", Positive(5)),
    *make_operator_cases("IsFinite isfinite", make_array([1, float("inf"), float("nan")])),
    *make_operator_cases("Select select where", Booleans(2, 3), Normal(2, 3), Normal(2, 3)),
    *make_operator_cases("clamp clip clip_by_value", BOUNDARY_VALUES, -1.0, 6.0),
    *make_expression_cases("x, y", [f"ops.div(x, y, rounding_mode='{m}')" for m in ("floor", "trunc")], DIVIDENDS, DIVISORS),
    *make_expression_cases("x, y", ["x + y", "x - y", "x * y", "x / y", "x ** y", "-x", "abs(x)"], Positive(4), Normal(4)),
    *make_expression_cases("x", ["2 + x", "2 - x", "2.5 * x", "2 / x", "2 ** x", "x ** 2", "x ** 0.5"], Positive(4)),
    *make_expression_cases("x", ["x // 2", "x % 2", "x / 2", "x * 2.5", "x + 1", "x ** 2", "x < 0", "x == 7"], DIVIDENDS),
    *make_expression_cases("x", ["x + 1", "x * 2.0", "~x", "x + x"], Booleans(4)),
    *[
        Case("ops.Add()", Integers(9, 3, dtype=a), Integers(9, 3, dtype=b), grad=False)
        for a, b in [
            ("int64", "float16"), ("uint8", "int8"), ("int32", "int64"), ("float16", "float32"),
            ("float32", "float64"), ("int32", "float32"), ("uint8", "int32"),
        ]
    ],
    *make_operator_cases("Add Mul Div RealDiv", Normal(3, dtype="float16"), Positive(), grad=False),
    *make_operator_cases("Add Mul Div", make_array(2, "int64"), DIVIDENDS),
    Case("ops.Mul()", DIVIDENDS, make_array(2.5, "float16"), grad=False),
    Case("ops.Add()", 1, 2),
    Case("lambda x: x * 3 + 2 ** 40", make_array([2**40 + 1, -5], "int64")),
    Case("lambda x, y: (x.eq(y), x.ne(y), x.lt(y), x.le(y), x.gt(y), x.ge(y), x.double())", Integers(3, 4), Integers(3, 4), grad=False),
    Case("lambda x: x.mm(x) + x[None].bmm(x[None])[0]", Normal(2, 2)),
    Case("lambda x, y: ops.exp(x * 0.125) / y", Normal(3, dtype="float64"), Positive(3, dtype="float64")),
]  # fmt: skip
