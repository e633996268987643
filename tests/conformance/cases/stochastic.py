"""Random operators, with results that do not depend on the generator.

These cases compare shapes, dtypes and bounds. tests/ops/test_formulas.py tests the distributions.
"""

from tests.conformance.case import make_expression_cases

CASES = make_expression_cases("", [
    "tuple(0 * x for x in (ops.randn(2, 3), ops.standard_normal((2, 3)), ops.StandardNormal()((2, 3))))",
    "tuple(x.floor() for x in (ops.rand(2, 3), ops.UniformReal()((2, 3))))",
    "0 * ops.TruncatedNormal()(Tensor([2, 3]))",
    "ops.normal((2, 3), Tensor(3.0), Tensor(0.0))",
    "(ops.UniformInt()((2,), Tensor(3, ms.int32), Tensor(4, ms.int32)), ops.uniform((2,), Tensor(3, ms.int32), Tensor(4, ms.int32), dtype=ms.int32))",
    "ops.multinomial(Tensor([0.0, 1.0, 0.0]), 3)",
    "ops.RandomChoiceWithMask(2)(Tensor([[False, True]]))",
], grad=False)  # fmt: skip
