"""The grad operators, called directly."""

from tests.conformance.case import Case, Normal, Positive, make_array
from tests.conformance.shared_inputs import BOUNDARY_VALUES, IMAGE, TANH_TOLERANCE

CASES = [
    Case(code, *inputs, grad=False, **options)
    for code, inputs, options in [
        *[
            (f"G.{name}Grad()", (Normal(2, 3), Normal(2, 3)), {})
            for name in ("Relu", "Sigmoid", "Tanh", "Softplus", "FastGeLU", "LogSoftmax")
        ],
        ("G.ReLU6Grad()", (Normal(6), BOUNDARY_VALUES), {}),
        ("G.GeLUGrad()", (Normal(6), BOUNDARY_VALUES, Normal(6)), {"tolerance": TANH_TOLERANCE}),
        ("G.LogSoftmaxGrad(0)", (Normal(2, 3), Normal(2, 3)), {}),
        ("G.PReLUGrad()", (Normal(2, 3), Normal(2, 3), Normal(3)), {}),
        ("G.BiasAddGrad()", (Normal(2, 3, 2),), {}),
        ("G.DropoutGrad(0.8)", (Normal(4), make_array([1, 0, 0, 1])), {}),
        *[
            (
                f"lambda x, dy, g: G.LayerNormGrad{axes}(x, dy, *ops.LayerNorm{axes}(x, g, g)[:0:-1], g)",
                (Normal(2, 3, 4), Normal(2, 3, 4), gamma),
                {},
            )
            for axes, gamma in [("()", Normal(3, 4)), ("(1, 2)", Normal(4))]
        ],
        *[
            (f"G.BatchNormGrad({mode})", (Normal(4, 3), Normal(4, 3), Normal(3), Normal(3), Positive(3), Normal(3)), {})
            for mode in (False, True)
        ],
        ("ops.Conv2DBackpropInput(2, 3, 'same', stride=2)", (Normal(2, 2, 4, 3), Normal(2, 4, 3, 3), (2, 4, 7, 6)), {}),
        ("G.Conv2DBackpropFilter(2, 3)", (Normal(2, 2, 5, 4), IMAGE, (2, 4, 3, 3)), {}),
        *[
            (f"lambda x, dy: G.{name}PoolGrad(2, 2)(x, ops.{name}Pool(2, 2)(x), dy)", (Normal(1, 2, 4, 4), Normal(1, 2, 2, 2)), {})
            for name in ("Max", "Avg")
        ],
    ]
]  # fmt: skip
