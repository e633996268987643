"""Activations that rectify, shrink or gate."""

from tests.conformance.case import (
    Case,
    EquivalentCase,
    Normal,
    make_array,
    make_expression_cases,
    make_operator_cases,
)
from tests.conformance.shared_inputs import TANH_TOLERANCE

KINKS = make_array([-2, -1, -0.5, 0, 0.25, 0.5, 1, 3])

CASES = [
    *make_operator_cases("celu hardshrink hardtanh softmin softshrink softsign glu CeLU GLU HShrink SoftShrink Softsign", KINKS),
    # MindSpore's gradient of SeLU is wrong for negative inputs.
    Case("lambda x: (ops.selu(x), ops.SeLU()(x), nn.SeLU()(x))", KINKS, grad=False),
    Case("ops.tanhshrink", KINKS, tolerance=TANH_TOLERANCE),
    Case("nn.Tanhshrink()", KINKS, tolerance=TANH_TOLERANCE),
    Case("ops.threshold", KINKS, 0.5, 9.0),
    *[
        Case(f"nn.{layer}", Normal(2, 4, 3))
        for layer in (
            "CELU(2.0)", "GLU(1)", "Hardtanh(-0.5, 0.25)", "HShrink(0.3)", "Softmin(1)",
            "Softmax2d()", "SoftShrink(0.3)", "Softsign()", "Threshold(0.1, -2)", "RReLU(0.25, 0.25)",
        )
    ],
    Case("ops.rrelu", Normal(5), 0.5, 0.5),
    *make_expression_cases("x", ["(ops.hardtanh(x, -1, 2), ops.threshold(x, 0, 7))"], make_array([-3, 0, 4], "int32")),
    Case("lambda x: ops.gumbel_softmax(x, 0.5, True)", make_array([[0, 90, 0], [90, 0, 0]]), grad=False),
    Case("lambda x: (ops.dropout1d(x[0, 0], 0.0), ops.dropout2d(x[0], 0.5, False), ops.dropout3d(x, 0.0), ops.Dropout2D(1.0)(x[0]), ops.Dropout3D(1.0)(x))", Normal(1, 2, 2, 1, 2), grad=False),
    Case("nn.SequentialCell(nn.Dropout1d(), nn.Dropout3d())", Normal(2, 2)),
    *make_expression_cases("dy, x", [
        "(G.EluGrad()(dy, x), G.HShrinkGrad(0.3)(dy, x), G.SoftShrinkGrad(0.3)(dy, x), G.HSigmoidGrad()(dy, 3 * x), G.HSwishGrad()(dy, 3 * x), G.SiLUGrad()(dy, x))",
        "(G.GluGrad(1)(dy[:, :2], x), G.L2NormalizeGrad(1)(x, ops.L2Normalize(1)(x), dy))",
    ], Normal(3, 4), Normal(3, 4), grad=False),
    Case("ops.operations._inner_ops.SiLU()", KINKS),
    EquivalentCase("lambda dy, y: ops.auto_generate.SoftmaxBackward()(dy, y, 0)", "lambda dy, y: y * (dy - (dy * y).sum(0))", Normal(3, 2), Normal(3, 2)),
    Case("ops.glu", Normal(2, 3), raises=True),
    Case("nn.Hardtanh(1.0, 0.0)", raises=True),
]  # fmt: skip
