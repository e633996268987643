"""Activation functions and layers."""

from tests.conformance.case import Case, Normal, make_array, make_operator_cases
from tests.conformance.shared_inputs import BOUNDARY_VALUES, TANH_TOLERANCE

CASES = [
    *make_operator_cases("ReLU ReLU6 Sigmoid Softplus relu relu6 sigmoid softplus silu gelu", BOUNDARY_VALUES),
    *make_operator_cases("Tanh tanh GeLU Gelu Mish mish", BOUNDARY_VALUES, tolerance=TANH_TOLERANCE),
    *make_operator_cases("FastGeLU fast_gelu leaky_relu", Normal(6)),
    *make_operator_cases("Softmax LogSoftmax softmax log_softmax", Normal(2, 3, 4)),
    *make_operator_cases("PReLU prelu", Normal(2, 3, 2), Normal(3)),
    Case("ops.PReLU()", make_array([[0, -1, 2]]), Normal(1)),
    Case("ops.Softmax(1)", Normal(2, 3, 4)),
    Case("ops.Softmax((0,))", Normal(2, 3)),
    Case("ops.LogSoftmax(0)", Normal(3, 4)),
    Case("ops.Softmax()", Normal(2, 5, dtype="float16")),
    Case("lambda x: ops.softplus(x, 2, 5)", BOUNDARY_VALUES),
    Case("lambda x: ops.gelu(x, 'tanh')", Normal(5), tolerance=TANH_TOLERANCE),
    *[
        Case(f"nn.{layer}", Normal(2, 3))
        for layer in (
            "ReLU()", "ReLU6()", "Sigmoid()", "SiLU()", "FastGelu()", "GELU(False)", "LeakyReLU()",
            "LeakyReLU(0.01)", "PReLU(3)", "Softmax(0)", "LogSoftmax()", "get_activation('relu6')",
        )
    ],
    *[Case(f"nn.{name}()", Normal(2, 3), tolerance=TANH_TOLERANCE) for name in ("Tanh", "GELU", "Mish")],
]  # fmt: skip
