"""Resizing and sampling operators, boxes, colours, and mathematical layers."""

from tests.conformance.case import (
    Case,
    Normal,
    Positive,
    Probabilities,
    make_array,
    make_expression_cases,
)

IMAGE, VOLUME = Normal(1, 2, 3, 4), Normal(1, 2, 2, 3, 4)
BOXES = make_array([[0, 0, 4, 4], [1, 1, 5, 6], [6, 5, 9, 8]])
# MindSpore takes the weights of bicubic interpolation from a table.
BICUBIC_TOLERANCE = 1e-2

CASES = [
    *make_expression_cases("x", [
        "ops.ResizeNearestNeighborV2(half_pixel_centers=True)(x, (5, 3))", "ops.ResizeNearestNeighborV2(True)(x, (4, 6))", "ops.ResizeLinear1D()(x[0], (7,))",
        "ops.ResizeLinear1D('half_pixel')(x[0], (3,))", "ops.upsample(x, None, 1.5, 'bilinear', None, True)",
    ], IMAGE),
    Case("ops.ResizeBicubic(True)", IMAGE, (5, 7), tolerance=BICUBIC_TOLERANCE),
    *make_expression_cases("x", ["ops.UpsampleNearest3D()(x, None, (1.5, 1.7, 0.6))", "ops.UpsampleTrilinear3D(True)(x, (3, 2, 5))", "ops.UpsampleTrilinear3D()(x, None, (1.5, 1.7, 0.6))"], VOLUME),
    *[Case(f"ops.GridSampler3D({arguments})", VOLUME, Normal(1, 2, 1, 3, 3)) for arguments in ("", "'nearest', 'border'", "'bilinear', 'reflection', True")],
    Case("ops.GridSampler2D('bilinear', 'border', True)", IMAGE, Normal(1, 2, 3, 2)),
    Case("ops.AffineGrid()", Normal(2, 3, 4), (2, 1, 2, 3, 2)),
    Case("ops.ROIAlign(2, 2, 0.5, 0)", Normal(1, 2, 6, 7), make_array([[0, 1, 2, 11, 8], [0, 3, 3, 7, 9]])),
    *make_expression_cases("dy, x", [
        "(G.ResizeBilinearGrad(False, True)(dy, x), G.ResizeNearestNeighborGrad(True)(dy, (3, 4)), G.ResizeNearestNeighborV2Grad()(dy, (3, 4)), G.ResizeLinear1DGrad()(dy[0, :, :3], x[0]))",
        "(G.UpsampleNearest3DGrad()(dy[None], (1, 1, 2, 3, 4), (2, 5, 7)), G.UpsampleTrilinear3DGrad()(dy[None], (1, 1, 2, 3, 4), (2, 5, 7)))",
        "G.GridSampler2DGrad()(dy[..., :2, :3], x, x.transpose(0, 2, 3, 1)[:, :2, :3])",
        "G.GridSampler3DGrad()(dy[None, :, :1, :2, :2], x[None], x[None, ..., :2, :3][:, :1])",
        "G.ROIAlignGrad(5, 7, 0.5)(dy, Tensor([[0.0, 1, 1, 6, 4]]), x.shape)", "G.LRNGrad(1)(x * 2, x, ops.LRN(1)(x))",
    ], Normal(1, 2, 5, 7), IMAGE, grad=False),
    Case("G.ResizeBicubicGrad(True)", Normal(1, 2, 5, 7), IMAGE, grad=False, tolerance=BICUBIC_TOLERANCE),
    *make_expression_cases("a, d", [
        "(ops.bounding_box_encode(a, a + d), ops.bounding_box_decode(a, d / 4, (9, 9)), ops.iou(a, a + d, 'iof'), ops.check_valid(a, Tensor([7.0, 8, 1])))",
        "ops.crop_and_resize(d.reshape(1, 3, 4, 1), a / 9, Tensor([0, 0, 0], ms.int32), (2, 2))",
    ], BOXES, Positive(3, 4), grad=False),
    *make_expression_cases("x", ["ops.RGBToHSV()(x)", "ops.HSVToRGB()(x)", "ops.AdjustHue()(x, Tensor(-0.3))", "ops.AdjustSaturation()(x, Tensor(1.5))"], Probabilities(1, 3, 3, 3), grad=False),
    *[
        Case(f"lambda b, s: ops.CombinedNonMaxSuppression({arguments})(b * 1.2, s, Tensor(2, ms.int32), Tensor(5, ms.int32), Tensor(0.1), Tensor(0.3))", Probabilities(2, 6, 1, 4), Probabilities(2, 6, 2), grad=False)
        for arguments in ("", "True, False")
    ],
    Case("lambda a, b: (nn.ReduceLogSumExp(1, True)(a), nn.LGamma()(a), nn.DiGamma()(a), nn.LBeta()(a, b), nn.IGamma()(a, b))", Positive(2, 3), Positive(2, 3), grad=False),
]  # fmt: skip
