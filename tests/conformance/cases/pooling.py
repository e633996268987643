"""Pooling of sequences and volumes, to a given size and with indices, and unpooling."""

from tests.conformance.case import (
    Case,
    Integers,
    Normal,
    Positive,
    Probabilities,
    make_array,
    make_expression_cases,
)

SEQUENCE, IMAGE, VOLUME = Normal(1, 2, 6), Normal(1, 2, 5, 6), Normal(1, 2, 4, 5, 3)
TIES = make_array([[[[1, 1, 0, 2], [1, 1, 2, 2], [0, 3, 3, 0]]]])

CASES = [
    *[Case(f"nn.{layer}", SEQUENCE) for layer in ("AdaptiveAvgPool1d(3)", "AdaptiveMaxPool1d(2)")],
    *[Case(f"nn.{layer}", IMAGE) for layer in ("AdaptiveMaxPool2d((3, 4), True)", "AdaptiveMaxPool2d((None, 2))", "AdaptiveMaxPool2d(7)")],
    *[
        Case(f"nn.{layer}", VOLUME)
        for layer in (
            "AdaptiveAvgPool3d((3, None, 2))", "AdaptiveMaxPool3d((3, 2, 2), True)", "MaxPool3d(2, 2)", "MaxPool3d(3, 2, 'same')",
            "MaxPool3d(2, 2, 'pad', 1, return_indices=True)", "MaxPool3d(2, 2, 'pad', 0, 2)", "AvgPool3d(2, 2)", "AvgPool3d(3, 2, 'same')",
            "AvgPool3d(3, 2, 'pad', 1, True, False)", "AvgPool3d(2, 1, 'pad', (1, 0, 1), divisor_override=3)",
        )
    ],
    Case("nn.MaxPool3d(2)", Normal(2, 2, 3, 3)),
    Case("nn.LPPool1d(2, 3, 2, True)", Positive(2, 6)),
    Case("nn.LPPool2d(3, (2, 3))", Positive(1, 2, 4, 6)),
    *make_expression_cases("x", ["ops.lp_pool1d(x, 1.5, 2)", "ops.lp_pool2d(x[None], 2, 2, 1)"], Positive(1, 3, 4)),
    *make_expression_cases("x", ["ops.avg_pool1d(x, 3, 2, 1, True, False)", "ops.adaptive_avg_pool1d(x, 2)", "ops.adaptive_max_pool1d(x, 3)"], SEQUENCE),
    *make_expression_cases("x", [
        "ops.avg_pool3d(x, 2, 2, 1)", "ops.max_pool3d(x, 2, ceil_mode=True, return_indices=True)", "ops.adaptive_avg_pool3d(x, 2)",
        "ops.adaptive_max_pool3d(x[0], 2, True)", "ops.AdaptiveAvgPool3D((1, 2, 3))(x)", "ops.AdaptiveMaxPool3D()(x, Tensor([2, 3, 1], ms.int32))",
        "ops.MaxPool3DWithArgmax(2, 1, (1, 0, 0), argmax_type=ms.int32)(x)",
    ], VOLUME),
    *make_expression_cases("x", ["ops.adaptive_max_pool2d(x, (2, 3), True)", "ops.AdaptiveMaxPool2D((2, 2))(x)", "ops.MaxPoolWithArgmaxV2(2, 1, 1)(x)"], TIES),
    Case("ops.MaxPoolWithArgmaxV2(2, 2, 1, (2, 1), True)", IMAGE),
    Case("ops.max_pool2d", Integers(0, 1, 1, 4, 4, low=-9), 2, 2, 1),
    *make_expression_cases("x", [
        "ops.max_unpool2d(*ops.max_pool2d(x, 2, return_indices=True), 2)",
        "nn.MaxUnpool2d(2)(*ops.max_pool2d(x, 2, return_indices=True), (1, 2, 4, 6))",
        "ops.MaxUnpool2D(3, 1, 1)(*ops.max_pool2d(x, 3, 1, 1, return_indices=True))",
    ], Normal(1, 2, 4, 6), grad=False),
    Case("lambda x, i: (ops.max_unpool1d(x, i, 2), nn.MaxUnpool1d(2)(x[0], i[0], (7,)))", Normal(1, 1, 3), make_array([[[1, 2, 5]]], "int64")),
    Case("lambda x, i: (ops.max_unpool3d(x, i, 2), nn.MaxUnpool3d(2)(x, i), ops.MaxUnpool3D(2, data_format='NDHWC')(x, i % 8))", Normal(1, 1, 1, 1, 2), make_array([[[[[3, 14]]]]], "int64")),
    Case("lambda x, s: ops.fractional_max_pool2d(x, 2, (3, 4), None, True, s)", Normal(1, 3, 7, 9), Probabilities(1, 3, 2), grad=False),
    Case("lambda x, s: nn.FractionalMaxPool2d(2, None, 0.5, True, s)(x)", Normal(2, 7, 9), Probabilities(1, 2, 2), grad=False),
    Case("lambda x, s: ops.FractionalMaxPoolWithFixedKsize(2, 3)(x, s)", Normal(2, 1, 7, 9), Probabilities(2, 1, 2), grad=False),
    Case("lambda x, s: ops.fractional_max_pool3d(x, 2, 3, None, True, s)", Normal(1, 3, 5, 7, 9), Probabilities(1, 3, 3)),
    Case("lambda x, s: nn.FractionalMaxPool3d(2, (3, 3, 4), None, True, s)(x)", Normal(2, 5, 7, 9), Probabilities(1, 2, 3), grad=False),
    Case("lambda x, s: ops.FractionalMaxPool3DWithFixedKsize(2, 3)(x, s)", Normal(2, 1, 5, 7, 9), Probabilities(2, 1, 3), grad=False),
    Case("ops.FractionalMaxPool([1.0, 2.0, 3.0, 1.0], overlapping=True)", Normal(1, 4, 6, 2), grad=False),
    Case("ops.FractionalAvgPool([1.0, 2.0, 3.0, 1.0], overlapping=True)", Normal(1, 4, 6, 2)),
    Case(
        "lambda x, dy, rows, columns: (G.FractionalMaxPoolGrad()(x, dy, dy, rows, columns), G.FractionalAvgPoolGrad(True)(Tensor([1, 5, 4, 1]), dy, rows, columns))",
        Normal(1, 5, 4, 1), Normal(1, 2, 3, 1), make_array([0, 3, 5], "int64"), make_array([0, 1, 3, 4], "int64"), grad=False,
    ),
    *make_expression_cases("x, dy, i", [
        "(G.MaxPoolGradWithArgmaxV2(2, 1)(x, dy, i), G.AdaptiveMaxPool2DGrad()(dy, x, i), G.FractionalMaxPoolGradWithFixedKsize()(x.long(), dy, i))",
        "G.FractionalMaxPool3DGradWithFixedKsize()(x[None], dy[None], i[None])",
        "G.MaxPoolGradWithArgmax(2, 1)(x, dy, i.int())",
        "(G.MaxPoolGradGrad(2, 1)(x, ops.MaxPool(2, 1)(x), x * 2), G.MaxPoolGradGradWithArgmax(2, 1)(x, x * 2, i.int()))",
        "G.AdaptiveAvgPool2DGrad()(dy, (1, 1, 3, 3))",
        "(G.MaxPool3DGrad((1, 2, 2), 1)(x[None], ops.MaxPool3D((1, 2, 2))(x[None]), dy[None]), G.AvgPool3DGrad((1, 2, 2), 1)((1, 1, 1, 3, 3), dy[None]))",
    ], Normal(1, 1, 3, 3), Normal(1, 1, 2, 2), make_array([[[[4, 4], [6, 8]]]], "int64"), grad=False),
    Case("ops.max_unpool2d", Normal(1, 1, 2, 2), make_array([[[[0, 1], [2, 99]]]], "int64"), 2, raises=True),
    Case("ops.fractional_max_pool2d", IMAGE, 2, raises=True),
]  # fmt: skip
