"""Matrix products, biases and dense layers."""

from tests.conformance.case import Case, Normal, make_operator_cases

CASES = [
    *[
        Case(f"ops.MatMul({a}, {b})", Normal(*(2, 3)[:: 1 - 2 * a]), Normal(*(3, 4)[:: 1 - 2 * b]))
        for a in (False, True)
        for b in (False, True)
    ],
    *make_operator_cases("BatchMatMul bmm", Normal(2, 3, 4), Normal(2, 4, 2)),
    Case("ops.BatchMatMul(True, True)", Normal(2, 2, 4, 3), Normal(2, 2, 5, 4)),
    *[
        Case("ops.matmul", Normal(*a), Normal(*b))
        for a, b in [
            ((3,), (3,)), ((2, 3), (3,)), ((3,), (3, 2)), ((2, 2, 3), (3, 4)), ((3,), (2, 3, 2)),
            ((2, 1, 2, 3), (3, 3, 2)),
        ]
    ],
    Case("ops.MatMul()", Normal(2, 3, dtype="float64"), Normal(3, 2, dtype="float64")),
    Case("lambda a, b: a @ b", Normal(2, 3), Normal(3, 2)),
    *make_operator_cases("BiasAdd bias_add", Normal(2, 3, 4), Normal(3)),
    Case("ops.dense", Normal(2, 2, 3), Normal(4, 3), Normal(4)),
    Case("nn.Dense(3, 4)", Normal(2, 3)),
    Case("nn.Dense(3, 4, has_bias=False, activation='relu')", Normal(2, 5, 3)),
    Case("nn.Dense(3, 2)", Normal(3)),
    # Weights are rounded to float16 and so are the sums, in an order that differs.
    Case("nn.Dense(3, 2).to_float(ms.float16)", Normal(4, 3), tolerance=5e-3),
]  # fmt: skip
