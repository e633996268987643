"""The loop operators."""

from tests.conformance.case import Case, Integers, Normal, Positive, make_expression_cases

CASES = [
    *make_expression_cases("x, w", [
        "ops.WhileLoop()(lambda c: c.sum() < 60, lambda c: c * w + 1, x)",
        "ops.WhileLoop()(lambda c: c.sum() < 0, lambda c: c * w, x)",
        "ops.WhileLoop()(lambda c: c[1] < 7, lambda c: (ops.sin(c[0] * w), c[1] + 1), (x, 0))",
        "ops.WhileLoop()(lambda c: c[0].max() < 9, lambda c: [c[0] + w * c[1], c[1] + 0.5], [x, 1.0])",
        "ops.ForiLoop()(0, 6, lambda i, c: ops.sin(c * w) + i, x)",
        "ops.ForiLoop()(-2, 3, lambda i, c: c + w * 0.5**i / (i + 3), x, False)",
        "ops.ForiLoop()(0, 4, lambda i, c: c + x[i] * w[3 - i], 0)",
        "ops.ForiLoop()(3, 1, lambda i, c: c * w, x)",
        "ops.ForiLoop()(0, 4, lambda i, c: c * w if i % 2 else c + w, x)",
        "ops.ForiLoop()(0, 4, lambda i, c: ops.cat([c, w * i]), x)",
        "ops.ForiLoop()(Tensor(1), Tensor(5), lambda i, c: i * w - c * w, x)",
        "ops.Scan()(lambda c, e: (ops.sin(c * e), c + e), x, [w, x, w * x, w + 1])",
        "ops.Scan()(lambda c, e: (c * e + w, e * 2), x, (1, 2, 3, 4))",
        "ops.Scan()(lambda c, e: (c + e[0] * e[1], (c, e[1])), x, [(w, 1), (x, 2), (w, 3)], 3)",
        "ops.Scan()(lambda c, e: (c * w, e), x, [])",
    ], Positive(4, 3), Positive(4, 3)),
    *make_expression_cases("x", [
        "ops.WhileLoop()(lambda c: c < 100, lambda c: c + 7, 10)",
        "ops.ForiLoop()(0, 4, lambda i, c: i + c, 0)",
        "ops.Scan()(lambda c, e: (c + e, c + e), 0, [1, 2, 3, 4])",
        "ops.ForiLoop()(0, 5, lambda i, c: c * 2 + i, x.astype(ms.int8))",
        "ops.ForiLoop()(0, 5, lambda i, c: c + i / 2, x.astype(ms.float16))",
        "ops.Scan()(lambda c, e: (c + e, c * (e / 2)), x, [1, 2, 3, 4])",
    ], Integers(3, 4), grad=False),
    Case("lambda x, n: ops.ForiLoop()(0, n, lambda i, c: ops.sin(c) * x + i, x)",
         Normal(3), Integers(9, low=5)),
    *make_expression_cases("x", [
        "ops.WhileLoop()(True, lambda c: c, x)",
        "ops.WhileLoop()(lambda c: c > 0, lambda c: c, x)",
        "ops.WhileLoop()(lambda c: True, lambda: 0, x)",
        "ops.Scan()(None, x, [x])",
        "ops.Scan()(lambda c, e: (c, e), x, x)",
        "ops.Scan()(lambda c, e: (c, e), x, None)",
        "ops.Scan()(lambda c, e: (c, e, e), x, [x])",
        "ops.ForiLoop()(0.0, 2, lambda i, c: c, x)",
        "ops.ForiLoop()(0, True, lambda i, c: c, x)",
        "ops.ForiLoop()(0, Tensor(2.0), lambda i, c: c, x)",
        "ops.ForiLoop()(0, 4, lambda i, c: c * [1, 2][i], x)",
    ], Normal(3), raises=True),
]  # fmt: skip
