"""The layers and functions of `mint.nn`. MindSpore has CPU kernels for few of them."""

from tests.conformance.case import Case, EquivalentCase, Integers, Normal, Probabilities, make_array
from tests.conformance.shared_inputs import BOUNDARY_VALUES, TANH_TOLERANCE

SEQUENCE, IMAGE, VOLUME = Normal(2, 2, 6), Normal(2, 2, 4, 5), Normal(1, 2, 3, 4, 3)


def make_layer_cases(references, *inputs, **options):
    return [
        EquivalentCase(f"ms.mint.nn.{layer}", reference, *inputs, **options)
        for layer, reference in references.items()
    ]


def make_function_cases(parameters, references, *inputs, **options):
    """In each key of `references`, `F` stands for `mint.nn.functional`."""
    return [
        EquivalentCase(
            f"lambda {parameters}: {body.replace('F.', 'ms.mint.nn.functional.')}",
            f"lambda {parameters}: {reference}",
            *inputs,
            **options,
        )
        for body, reference in references.items()
    ]


CASES = [
    *[
        Case(f"ms.mint.nn.{layer}", IMAGE)
        for layer in (
            "AdaptiveMaxPool2d(3, True)", "Dropout(0.5)", "Flatten()", "GLU(1)", "GroupNorm(1, 2)", "Hardshrink()", "Hardsigmoid()", "Hardswish()", "Identity()",
            "Linear(5, 2)", "PReLU(2)", "PixelShuffle(1)", "ReLU()", "SiLU()", "Sigmoid()", "Softmax()", "Softshrink()", "Upsample(scale_factor=1.6)",
        )
    ],
    Case("ms.mint.nn.Tanh()", IMAGE, tolerance=TANH_TOLERANCE),
    *[Case(f"ms.mint.nn.{layer}", Probabilities(3, 4), Probabilities(3, 4)) for layer in ("BCEWithLogitsLoss(None, 'none', Tensor([1.0, 2, 3, 4]))", "SmoothL1Loss('sum', 0.2)", "BCELoss()")],
    Case("ms.mint.nn.NLLLoss()", Normal(3, 4), Integers(4, 3)),
    *make_layer_cases({
        "AdaptiveAvgPool1d(3)": "nn.AdaptiveAvgPool1d(3)", "AdaptiveMaxPool1d(2)": "nn.AdaptiveMaxPool1d(2)", "AvgPool1d(3, None, 1)": "nn.AvgPool1d(3, 3, 'pad', 1)",
        "ConstantPad1d((1, 2), 3.0)": "nn.ConstantPad1d((1, 2), 3.0)", "ZeroPad1d(1)": "nn.ConstantPad1d(1, 0)", "ReflectionPad1d(2)": "nn.ReflectionPad1d(2)", "ReplicationPad1d(2)": "nn.ReplicationPad1d(2)",
    }, SEQUENCE),
    *make_layer_cases({
        "AdaptiveAvgPool2d(3)": "nn.AdaptiveAvgPool2d(3)", "AvgPool2d(2, divisor_override=3)": "nn.AvgPool2d(2, 2, 'pad', divisor_override=3)",
        "MaxPool2d(2, None, 1, 1, True, True)": "lambda x: (lambda y, i: (y, i.int()))(*ops.max_pool2d(x, 2, None, 1, 1, True, True))",
        "Conv2d(2, 4, (2, 3), 2, (1, 0), groups=2)": "nn.Conv2d(2, 4, (2, 3), 2, 'pad', (1, 1, 0, 0), group=2, has_bias=True)",
        "Conv2d(2, 1, 2, padding='same', dilation=(1, 3), bias=False)": "nn.Conv2d(2, 1, 2, dilation=(1, 3))",
        "ConvTranspose2d(2, 3, 3, 2, 1)": "nn.Conv2dTranspose(2, 3, 3, 2, 'pad', 1, has_bias=True)",
        "ConstantPad2d(1, 2.0)": "nn.ConstantPad2d(1, 2.0)", "ZeroPad2d((1, 0, 2, 0))": "nn.ZeroPad2d((1, 0, 2, 0))", "ReflectionPad2d(1)": "nn.ReflectionPad2d(1)", "ReplicationPad2d(1)": "nn.ReplicationPad2d(1)",
        "Unfold(2, 2, 1, 3)": "lambda x: ops.unfold(x, 2, 2, 1, 3)", "Upsample((3, 7), mode='bilinear')": "nn.Upsample((3, 7), mode='bilinear')",
        "UpsamplingBilinear2d((3, 7))": "nn.Upsample((3, 7), None, 'bilinear', True)", "UpsamplingNearest2d(scale_factor=2.0)": "nn.Upsample((8, 10))",
        "ELU(0.5)": "lambda x: ops.where(x > 0, x, 0.5 * ops.expm1(x))", "GELU()": "ops.gelu", "LogSigmoid()": "nn.LogSigmoid()", "LogSoftmax()": "nn.LogSoftmax(1)",
        "SELU()": "lambda x: 1.0507009873554805 * ops.where(x > 0, x, 1.6732632423543772 * ops.expm1(x))", "Threshold(0.1, 2.0)": "nn.Threshold(0.1, 2.0)", "Hardtanh(-0.5, 0.3)": "nn.Hardtanh(-0.5, 0.3)", "Dropout2d()": "nn.Dropout2d()",
    }, IMAGE),
    *make_layer_cases({"Mish()": "nn.Mish()"}, IMAGE, tolerance=TANH_TOLERANCE),
    *make_layer_cases({"ReLU6()": "nn.ReLU6()"}, BOUNDARY_VALUES, grad=False),
    *make_layer_cases({
        "AdaptiveAvgPool3d(2)": "nn.AdaptiveAvgPool3d(2)", "AvgPool3d(2, 1, 1, False, False)": "nn.AvgPool3d(2, 1, 'pad', 1, False, False)",
        "Conv3d(2, 2, 2, (1, 2, 1), 1)": "nn.Conv3d(2, 2, 2, (1, 2, 1), 'pad', 1, has_bias=True)",
        "ConstantPad3d(1, 2.0)": "nn.ConstantPad3d(1, 2.0)", "ZeroPad3d(1)": "nn.ConstantPad3d(1, 0)", "ReplicationPad3d(1)": "nn.ReplicationPad3d(1)",
    }, VOLUME),
    *make_layer_cases({"ReflectionPad3d(1)": "nn.ReflectionPad3d(1)"}, IMAGE),
    *make_layer_cases({"Fold((3, 4), 2)": "lambda x: ops.fold(x, Tensor([3, 4]), 2)"}, Normal(1, 8, 6)),
    *make_layer_cases({"MaxUnpool2d(2)": "nn.MaxUnpool2d(2)"}, Normal(1, 1, 1, 2), make_array([[[[4, 3]]]], "int64")),
    *make_layer_cases({
        "L1Loss()": "nn.L1Loss()", "MSELoss('sum')": "nn.MSELoss('sum')", "CrossEntropyLoss(label_smoothing=0.1)": "nn.CrossEntropyLoss(label_smoothing=0.1)",
        "KLDivLoss('batchmean', True)": "lambda x, y: (y.exp() * (y - x)).sum() / 3", "SmoothL1Loss('none', 0.0)": "nn.L1Loss('none')",
    }, Probabilities(3, 4), Probabilities(3, 4)),
    *make_layer_cases({"CosineEmbeddingLoss(-0.5)": "nn.CosineEmbeddingLoss(-0.5)"}, Normal(3, 4), Normal(3, 4), make_array([1, -1, -1], "int32")),
    *make_function_cases("x, w, b", {
        "F.conv1d(x, w[:, :, 0], b, 2, 1)": "ops.conv1d(x, w[:, :, 0], b, 2, 'pad', 1)",
        "F.conv1d(x[0], w[:, :, 0], padding='same')": "ops.conv1d(x[:1], w[:, :, 0], pad_mode='same')[0]",
        "F.conv2d(x, w, b, (1,), (1, 0))": "ops.conv2d(x[None], w, b, 1, 'pad', (1, 0))[0]",
        "F.conv3d(x[None, :, None], w[:, :, None], b, padding=1)": "ops.conv3d(x[None, :, None], w[:, :, None], b, 1, 'pad', 1)",
        "F.conv_transpose2d(x, w, b, 2, 1, 1)": "ops.Conv2DTranspose(2, (2, 3), 'pad', 1, stride=2)(x[None], w, (1, 2, 3, 12))[0] + b[:, None, None]",
        "ops.conv_transpose2d(x[None], w, None, 1, 1, 1, 1, 2)": "ops.Conv2DTranspose(2, (2, 3), 'pad', (1, 0, 1, 0), dilation=2)(x[None], w, (1, 2, 3, 9))",
    }, SEQUENCE, Normal(2, 2, 2, 3), Normal(2)),
    *make_function_cases("x", {
        "F.leaky_relu(x)": "ops.leaky_relu(x, 0.01)", "F.normalize(x, 3.0, 2)": "x / (x.abs() ** 3).sum(2, keepdims=True) ** (1 / 3)", "F.flatten(x)": "x.reshape(-1)",
        "F.pad(x, (1, 2), 'circular')": "ops.pad(x, (1, 2), 'circular')", "F.upsample(x, 4, None, 'linear')": "ops.interpolate(x, 4, None, 'linear')",
        "F.elu_(x * 1)": "ops.elu(x)", "F.relu_(x * 1)": "ops.relu(x)", "F.sigmoid_(x * 1)": "ops.sigmoid(x)", "F.hardtanh_(x * 1)": "ops.hardtanh(x)", "F.threshold_(x * 1, 0.2, 3)": "ops.threshold(x, 0.2, 3)",
        "F.batch_norm(x, None, None, training=True)": "ops.BatchNorm(True)(x[..., None], *map(ms.Parameter, (ops.ones(2), ops.zeros(2), ops.zeros(2), ops.ones(2))))[0][..., 0]",
        "F.dropout(x, 1.0) + F.dropout2d(x, 1.0) + F.dropout(x, 0.5, False)": "x * 1",
        "ops.swiglu(x)": "ops.silu(x[..., :3]) * x[..., 3:]",
    }, SEQUENCE),
    *make_function_cases("x", {"F.one_hot(x, 4)": "ops.one_hot(x, 4).long()"}, Integers(4, 2, 3, dtype="int64")),
]  # fmt: skip
