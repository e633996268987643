"""Normalization and dropout."""

from tests.conformance.case import Case, Normal, Positive

CASES = [
    Case("ops.LayerNorm()", Normal(2, 3, 4), Normal(3, 4), Normal(3, 4)),
    Case("ops.LayerNorm(1, 2, 1e-3)", Normal(2, 3, 4), Normal(4), Normal(4)),
    Case("ops.LayerNorm(-1, -1)", Normal(2, 8, dtype="float16"), Normal(8), Normal(8), grad=False),
    Case("nn.LayerNorm((4,))", Normal(2, 3, 4)),
    Case("nn.LayerNorm((3, 4), 1, 1, epsilon=1e-2)", Normal(2, 3, 4)),
    *[
        Case(layer, x, train=train)
        for layer, x in [
            ("nn.BatchNorm2d(3)", Normal(4, 3, 2, 2)), ("nn.BatchNorm1d(3)", Normal(5, 3)),
            ("nn.BatchNorm1d(3, 1e-2, 0.6, False)", Normal(4, 3, 2)),
            ("nn.BatchNorm2d(3, use_batch_statistics=False)", Normal(2, 3, 2, 2)),
            ("nn.SequentialCell(nn.Conv2d(2, 3, 2), nn.BatchNorm2d(3), nn.ReLU())", Normal(3, 2, 3, 3)),
        ]
        for train in (False, True)
    ],
    # The other outputs are uninitialised memory in MindSpore.
    Case("lambda *a: ops.BatchNorm()(*a)[0]", Normal(4, 3), Normal(3), Normal(3), Normal(3), Positive(3)),
    Case("lambda x, *a: ops.BatchNorm(True)(x, *map(ms.Parameter, a))[3:]", Normal(4, 3), Normal(3), Normal(3), Normal(3), Positive(3), grad=False),
    Case("ops.batch_norm", Normal(4, 3), Normal(3), Positive(3), Normal(3), Normal(3)),
    Case("ops.L2Normalize()", Normal(3, 4)),
    Case("ops.L2Normalize(1, 1e-2)", Normal(3, 4)),
    Case("nn.Dropout(p=0.5)", Normal(4)),
    Case("nn.Dropout(1.0)", Normal(4), train=True),
    Case("ops.Dropout(1.0)", Normal(4)),
    Case("lambda x: ops.dropout(x, 0.5, False)", Normal(4)),
    Case("lambda x, weight, bias: ops.group_norm(x, 2, weight, bias, 1e-2)", Normal(2, 4, 3), Normal(4), Normal(4)),
]  # fmt: skip
