"""Layers called with MindSpore's keywords, and with every positional argument."""

from tests.conformance.case import Case, Integers, Normal, Probabilities, make_expression_cases

CASES = [
    *make_expression_cases("x", [
        "(nn.ReLU()(input=x), nn.HSigmoid()(input=x), nn.HSwish()(input=x), nn.Softmax()(input=x), nn.LogSigmoid()(input_x=x), nn.Mish()(input_x=x).shape)",
        "(nn.Identity(3, unused=True)(input=x), nn.SequentialCell(nn.ReLU())(input_data=x), nn.get_activation('relu', prim_name='Dense')(x))",
        "nn.LayerNorm((3,))(input_x=x)",
    ], Normal(2, 3), grad=False),
    Case("lambda x: (nn.AdaptiveAvgPool2d(1)(input=x), nn.PixelShuffle(2)(input=x))", Normal(1, 4, 2, 2), grad=False),
    Case("lambda x, y: nn.BCEWithLogitsLoss()(input=x, target=y)", Normal(2, 3), Probabilities(2, 3), grad=False),
    Case("lambda x: nn.EmbeddingLookup(3, 2, 'ones', 'DEVICE', sparse=False)(indices=x)", Integers(3, 2), grad=False),
    Case("lambda: nn.FixedLossScaleUpdateCell(8.0)(_=Tensor(8.0), overflow=Tensor(True))"),
    Case("lambda: (len(nn.CellList()), len(nn.CellList([nn.ReLU()], auto_prefix=False)))"),
    Case("lambda: nn.BatchNorm3d(2, 1e-3, 0.8, True, 'ones', 'ones', 'ones', 'ones', False, ms.float16).trainable_params()[1] * 1", grad=False),
    Case("nn.RNN(2, 3, 1, False, True, 0.0, False, ms.float32, nonlinearity='relu')", Normal(2, 3, 2), grad=False),
    Case("nn.get_activation('unknown', 'Dense')", raises=True),
]  # fmt: skip
