"""Resampling, transposed and 3-D convolution, and their related layers and losses."""

from tests.conformance.case import (
    Case,
    Normal,
    Positive,
    Probabilities,
    make_expression_cases,
    make_operator_cases,
)

VOLUME = Normal(2, 2, 4, 5, 3)
CASES = [
    *make_expression_cases("x", [
        "ops.ResizeNearestNeighbor((4, 9))(x)", "ops.ResizeNearestNeighbor((5, 3), True)(x)",
        "ops.ResizeBilinearV2()(x, (9, 4))", "ops.ResizeBilinearV2(True)(x, (3, 11))", "ops.ResizeBilinearV2(half_pixel_centers=True)(x, (10, 3))",
        "ops.interpolate(x, (5, 9))", "ops.interpolate(x, (9, 5), mode='bilinear')", "ops.interpolate(x, 4, mode='bilinear', align_corners=True)",
        "ops.interpolate(x, (13, 11), mode='bicubic', align_corners=True)", "ops.interpolate(x, (3, 4), mode='area')", "ops.interpolate(x[0], 9, mode='linear')",
        "nn.Upsample(scale_factor=2.0, recompute_scale_factor=True)(x)",
        "ops.AdaptiveAvgPool2D((3, None))(x)", "ops.adaptive_avg_pool2d(x, 1)", "nn.AdaptiveAvgPool2d((9, 2))(x)",
        "ops.MaxPoolWithArgmax(3, 2)(x)", "nn.MaxPool2d(3, 2, 'pad', 1, return_indices=True)(x)", "nn.MaxPool1d(3, 2, 'same')(x[0])", "nn.AvgPool1d(2, 2)(x[0])",
        "ops.LRN(1, 2.0, 0.5, 0.75)(x)",
    ], Normal(1, 3, 7, 6)),
    *make_expression_cases("x, g", ["ops.grid_sample(x, g)", "ops.grid_sample(x, g, 'bilinear', 'border', True)", "ops.grid_sample(x, g * 2, 'bilinear', 'reflection')", "ops.grid_sample(x, g, 'nearest')"], Normal(2, 2, 4, 5), Normal(2, 3, 2, 2)),
    *make_expression_cases("x", ["ops.affine_grid(x, (2, 1, 3, 4))", "ops.affine_grid(x, (2, 1, 2, 3), True)"], Normal(2, 2, 3)),
    *make_expression_cases("x", [f"ops.CropAndResize({a})(x, Tensor([[0.1, 0.2, 0.8, 0.7], [0.4, -0.2, 1.2, 0.6]]), Tensor([1, 0], ms.int32), (3, 2))" for a in ("", "'nearest', 2.0")], Normal(2, 4, 5, 2), grad=False),
    *make_expression_cases("x", ["ops.ROIAlign(2, 3, 0.5)(x, Tensor([[1, 0.5, 1, 6, 5], [0, 2, 2, 14, 4]]))"], Normal(2, 2, 6, 7)),
    *make_expression_cases("x", ["ops.ROIAlign(2, 2, 1.0, 3, 0)(x, Tensor([[1, 0.5, 1, 6, 5], [0, 2, 2, 14, 4]]))"], Normal(2, 2, 6, 7), grad=False),
    *(Case(f"nn.Conv2dTranspose(4, 2, {a})", Normal(2, 4, 3, 4)) for a in ("3", "4, 2, has_bias=True", "3, 2, 'valid'", "(2, 3), 3, 'valid'", "3, 2, 'pad', (1, 0, 2, 1), dilation=2", "3, 2, 'pad', 1, 1, has_bias=True")),
    *(Case(f"nn.Conv1dTranspose(2, 3, {a})", Normal(2, 2, 5)) for a in ("4, 2", "3, 2, 'pad', 1, has_bias=True")),
    Case("lambda x, w: ops.Conv2DTranspose(3, 3, stride=2)(x, w, (1, 2, 7, 5))", Normal(1, 3, 3, 2), Normal(3, 2, 3, 3)),
    *(Case(f"nn.Conv3d(2, 3, {a})", VOLUME) for a in ("3", "(2, 3, 1), 2, 'valid', has_bias=True", "2, (1, 2, 1), 'pad', (1, 0, 0, 1, 1, 1)")),
    *(Case(f"nn.Conv3dTranspose(2, 3, {a})", Normal(1, 2, 2, 3, 2)) for a in ("3, 2", "2, 2, 'valid', has_bias=True", "3, 2, 'pad', 1, output_padding=1")),
    *(Case(f"ops.{op}", VOLUME) for op in ("MaxPool3D(2, (1, 2, 1))", "MaxPool3D(3, 2, 'same')", "MaxPool3D(2, 2, 'pad', 1, True)", "AvgPool3D(2, 1)", "AvgPool3D(3, 2, 'pad', 1, count_include_pad=False)")),
    Case("nn.BatchNorm3d(2, momentum=0.7)", VOLUME, train=True), Case("nn.GroupNorm(2, 4, 1e-3)", Normal(2, 4, 3, 2)), Case("nn.GroupNorm(1, 3, affine=False)", Normal(2, 3, 2, 2)),
    Case("nn.Conv2dBnAct(2, 3, 3, 2, has_bn=True, activation='leakyrelu', alpha=0.3)", Normal(2, 2, 4, 4), train=True), Case("nn.DenseBnAct(3, 2, has_bn=True, activation='relu')", Normal(4, 3)),
    *make_operator_cases("BinaryCrossEntropy binary_cross_entropy", Probabilities(2, 3), Probabilities(2, 3), Positive(2, 3), grad=False),
    *make_expression_cases("x", [
        "nn.BCELoss(reduction='sum')(x, Tensor([0.0, 1.0, 0.3]))",
        "ops.SigmoidCrossEntropyWithLogits()(x, Tensor([0.0, 1.0, 0.3]))", "ops.SmoothL1Loss(0.5, 'sum')(x, Tensor([0.0, 1.0, 3.0]))",
        "ops.BCEWithLogitsLoss('none')(x, Tensor([0.0, 1.0, 0.3]), Tensor([1.0, 2.0, 3.0]), Tensor([2.0, 0.5, 1.0]))",
        "ops.KLDivLoss('batchmean')(x, Tensor([0.0, 0.7, 0.3]))", "ops.kl_div(x, Tensor([0.0, 0.7, 0.3]), 'none')", "nn.KLDivLoss('sum')(x, Tensor([0.1, 0.6, 0.3]))",
    ], Probabilities(3)),
    Case("lambda x: ops.NLLLoss('mean', 1)(x, Tensor([0, 1, 2, 2], ms.int32), Tensor([1.0, 2.0, 3.0]))", Normal(4, 3)),
    Case("lambda x: ops.CTCLoss()(x, Tensor([[0, 0], [0, 1], [1, 0]]), Tensor([1, 1, 2], ms.int32), Tensor([5, 3], ms.int32))", Normal(5, 2, 4)),
    # The axes cover an unchanged size, a doubled size and a general ratio.
    *make_expression_cases("x", [
        "ops.interpolate(x, scale_factor=(1.3, 2.3, 1.7))", "ops.interpolate(x, scale_factor=(1.3, 2.3, 1.7), mode='trilinear')",
        "ops.interpolate(x, None, (1.3, 2.3, 1.7), 'trilinear', None, True)",
    ], Normal(1, 1, 2, 3, 4), grad=False),
]  # fmt: skip
