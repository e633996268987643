"""Reductions."""

from tests.conformance.case import (
    Booleans,
    Case,
    Normal,
    make_expression_cases,
    make_operator_cases,
)
from tests.conformance.shared_inputs import DIVIDENDS, TIED_VALUES

CASES = [
    *make_operator_cases("ReduceSum ReduceMean ReduceMax ReduceMin", Normal(2, 3, 4)),
    *make_operator_cases("ReduceSum ReduceMean ReduceMax ReduceMin", Normal(2, 3, 4), (0, -1)),
    *make_operator_cases("reduce_sum reduce_mean reduce_max reduce_min sum mean amax amin var", Normal(2, 3), 1),
    *make_operator_cases("ReduceMax max min argmax argmin", TIED_VALUES, 1),
    *make_operator_cases("ReduceAll ReduceAny all any", Booleans(4, 2), 1),
    *make_operator_cases("ReduceSum ReduceMean sum", DIVIDENDS),
    *make_operator_cases("Argmax ArgMaxWithValue argmax max", Normal(3, 4)),
    Case("ops.ReduceSum(True)", Normal(2, 3), 0),
    Case("ops.ReduceMean(True)", Normal(2, 3), ()),
    Case("ops.ArgMaxWithValue(1, True)", Normal(3, 4)),
    *make_expression_cases(
        "x",
        [
            "x.sum()", "x.sum(1, keepdims=True)", "x.sum(1, True)", "x.mean()", "x.mean(0, True)",
            "x.mean(dim=1, keepdim=True)", "x.max()", "x.max(1)", "x.max(axis=1)", "x.min(0)",
            "x.min(axis=1, keepdims=True)", "x.argmax(1)", "x.argmin()", "x.var(1)", "x.std()",
            "(x > 0).sum()", "(x > 0).any()",
        ],
        Normal(3, 4),
    ),
    *make_expression_cases(
        "x",
        [
            "ops.amax(x, 1, True, initial=0.5, where=x < 1)", "ops.amin(input=x, axis=0, initial=-0.5)",
            "ops.max(x, 1, initial=-2.0, where=x < 0.5)", "ops.min(x, axis=0, keepdims=True, initial=0.0)",
            "ops.ReduceSum(skip_mode=True)(x=x, axis=1)",
        ],
        Normal(3, 4),
    ),
]  # fmt: skip
