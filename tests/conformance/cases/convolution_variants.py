"""Convolution of sequences and volumes, its other variants, and folding."""

from tests.conformance.case import Case, Integers, Normal, make_array, make_expression_cases

IMAGE, VOLUME = Normal(1, 4, 4, 6), Normal(1, 2, 3, 4, 3)

CASES = [
    *make_expression_cases("x, w, b", ["ops.conv1d(x, w, b, 2, 'pad', 1, 2, 2)", "ops.conv1d(x, w, b, 2, 'same', groups=2)"], Normal(2, 4, 7), Normal(2, 2, 3), Normal(2)),
    *make_expression_cases("x, w", [
        "ops.conv3d(x, w, None, (1, 2, 1), 'pad', (1, 0, 1))", "ops.Conv3D(2, 2, pad_mode='same', stride=2)(x, w)",
        "ops.conv3d_transpose(x, w, 'pad', 1, 2, output_padding=1)", "ops.Conv3DTranspose(2, 2, 2, stride=(1, 2, 3))(x, w)",
        "ops.Conv3DTranspose(2, 2, 2, pad_mode='same', stride=2)(x, w)",
    ], VOLUME, Normal(2, 2, 2, 2, 2)),
    Case("lambda x, dy, w: (G.Conv3DBackpropFilter(1, 2)(x, dy, w.shape), ops.operations.nn_ops.Conv3DBackpropInput(1, 2)(w, dy, x.shape))", VOLUME, Normal(1, 1, 2, 3, 2), Normal(1, 2, 2, 2, 2), grad=False),
    Case("lambda x, w, o, b: ops.deformable_conv2d(x, w, o, (2, 3), (1, 1, 2, 1), (1, 0, 1, 1), b, (1, 1, 1, 2), 2, 2)", IMAGE, Normal(2, 2, 2, 3), Normal(1, 36, 2, 4), Normal(2)),
    Case("lambda x, o, dy: (ops.DeformableOffsets((1, 1, 1, 1), (0, 0, 0, 0), (2, 2))(x, o), G.DeformableOffsetsGrad((1, 1, 1, 1), (0, 0, 0, 0), (2, 2))(dy, x, o))", Normal(1, 2, 3, 3), Normal(1, 12, 2, 2), Normal(1, 2, 4, 4), grad=False),
    Case("ops.bidense", Normal(2, 2, 3), Normal(2, 2, 4), Normal(5, 3, 4), Normal(5)),
    Case("nn.BiDense(3, 4, 2)", Normal(2, 3), Normal(2, 4)),
    Case("ops.Dense()", Normal(2, 3), Normal(4, 3), Normal(4)),
    *make_expression_cases("x", [
        "ops.unfold(x, (2, 3), 2, 1, (1, 2))", "ops.unfold(x, 2, stride=2)", "ops.Im2Col(2, 3, 1, 1)(x)",
        "nn.ChannelShuffle(2)(x)", "ops.pixel_unshuffle(x, 2)", "nn.PixelUnshuffle(2)(x[0])", "ops.SpaceToDepth(2)(x)", "nn.Unflatten(-3, (2, 2))(x)",
        "nn.CentralCrop(0.5)(x)", "ops.lrn(x, 1, 2.0, 0.5, 0.75)", "nn.LRN(1)(x)",
    ], IMAGE),
    *make_expression_cases("x", [
        "ops.fold(x.reshape(1, 8, 6), Tensor([3, 4]), 2)",
        "ops.fold(x.reshape(1, 8, 6), Tensor([4, 6]), 2, stride=2)", "ops.col2im(x, Tensor([4, 5], ms.int32), [2, 2], [2, 2], [1, 1], [2, 2])", "ops.Col2Im(2)(x, Tensor([4, 3], ms.int32))",
    ], Normal(1, 2, 4, 6)),
    Case("lambda x: (ops.channel_shuffle(x, 2), ops.ChannelShuffle(2)(x), ops.mirror_pad(x[0, 0], Tensor([[1, 0], [2, 1]]), 'SYMMETRIC'))", IMAGE, grad=False),
    Case("lambda i, v, x: (nn.SparseTensorDenseMatmul(True)(i, v, (3, 2), x), nn.SparseToDense()(ms.COOTensor(i, v, (3, 2))))", make_array([[0, 1], [2, 0]], "int32"), Normal(2), Normal(3, 2), grad=False),
    Case("lambda x: (ops.padding(x, 3), ops.Padding(2)(x))", Normal(2, 1), grad=False),
    *[
        Case(f"nn.{layer}", Normal(1, 2, 3, 4))
        for layer in (
            "ConstantPad1d((1, 2), 0.5)", "ConstantPad3d((1, 0, 0, 1, 2, 0), 2)", "ReflectionPad3d(1)", "ReplicationPad2d((1, 2, 0, 1))", "ReplicationPad3d(1)",
        )
    ],
    *[Case(f"nn.{layer}", Normal(2, 4)) for layer in ("ReflectionPad1d((3, 1))", "ReplicationPad1d(2)")],
    *make_expression_cases("x", [
        "ops.PadV3()(x, Tensor([1, 0, 2, -1]), Tensor(1.5))", "ops.PadV3('edge', False)(x, Tensor([1, 0, 2, 1]))", "ops.PadV3('circular')(x, (1, 2, 0, 1))",
        "(ops.PadV3('circular')(x, (-1, 2, 1, -2)), ops.PadV3('reflect')(x, (-3, 3, 0, 0)), ops.kl_div(x, x, 'none'))",
        "(G.PadV3Grad('reflect')(x, (1, 0, 0, 1)), G.MirrorPadGrad('SYMMETRIC')(x, Tensor([[0, 0], [0, 0], [1, 0], [1, 1]])))",
    ], Normal(1, 2, 4, 5), grad=False),
    Case("ops.EmbeddingLookup()", Normal(3, 2), make_array([[5, 2], [8, 4]], "int32"), 4, grad=False),
    *[
        Case(f"nn.MultiFieldEmbeddingLookup(4, 2, 3, target='DEVICE', sparse=False, operator='{operator}')", Integers(4, 2, 3), make_array([[1, 0.5, 0], [2, -1, 1]]), make_array([[0, 0, 1], [2, 2, 0]], "int32"), grad=False)
        for operator in ("SUM", "MEAN", "MAX")
    ],
    Case("ops.fold", Normal(1, 8, 5), make_array([3, 4], "int64"), 2, raises=True),
    Case("ops.pixel_unshuffle", Normal(1, 3, 4), 2, raises=True),
]  # fmt: skip
