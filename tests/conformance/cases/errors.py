"""Invalid calls, whose exception types are compared."""

from tests.conformance.case import Case, Integers, Normal, make_array

CASES = [
    Case(code, *inputs, raises=True)
    for code, *inputs in [
        ("ops.Sigmoid()", 1.0), ("ops.Tanh()", 1), ("ops.Sigmoid()", Integers(3, 2)),
        ("ops.Tanh()", Integers(3, 2)), ("ops.Softmax()", Integers(3, 2)), ("ops.ReLU()", 1.0),
        ("ops.BatchNorm()", 1.0, 1.0, 1.0, 1.0, 1.0), ("ops.Softmax(3)", Normal(2, 3)),
        ("ops.MatMul()", Normal(2, 3), Normal(2, 3)), ("ops.MatMul()", Normal(2, 2, 2), Normal(2, 2)),
        ("ops.MatMul()", Normal(2, 2), Normal(2, 2, dtype="float16")), ("ops.MatMul(1)", Normal(2, 2), Normal(2, 2)),
        ("ops.Add()", Normal(2, 3), Normal(2)), ("ops.Add()", Normal(2), "text"),
        ("ops.Add()", Integers(3, 2, dtype="uint32"), Integers(3, 2)),
        ("ops.BiasAdd()", Normal(2, 3), Normal(2)), ("ops.Reshape()", Normal(2, 3), (4, 2)),
        ("ops.ReduceSum()", Normal(2, 3), 2), ("ops.Transpose()", Normal(2, 3), (0, 0)),
        ("ops.Split(0, 2)", Normal(3)), ("ops.Gather()", Normal(3), make_array([3], "int32"), 0),
        ("ops.Conv2D(1, 3)", Normal(2, 3), Normal(2, 3)), ("ops.Conv2D(1, 3, pad=1)",),
        ("ops.LayerNorm()", Normal(2, 3), Normal(2), Normal(2)),
        ("ops.ReduceSum(skip_mode=1)", Normal(2)), ("ops.softplus", Normal(2), 0),
        ("lambda x: ops.amax(x, where=x > 0)", Normal(2)),
        ("nn.Dense(4, 2)", Normal(2, 3)), ("nn.Dense(3, 2)", Normal(2, 3, dtype="float64")),
        ("nn.Dense(0, 2)",), ("nn.Dense(2.0, 2)",), ("nn.Dense(2, 2, has_bias=1)",),
        ("nn.Dense(2, 2, 'unknown')",), ("nn.Dense(2, 2, activation='unknown')",),
        ("nn.Dense(2, 2, Tensor(np.ones((3, 2), np.float32)))",),
        ("nn.Conv2d(2, 2, 3, padding=1)",), ("nn.Conv2d(2, 2, 3, pad_mode='full')",),
        ("nn.Conv2d(3, 2, 3, group=2)",), ("nn.Conv2d(2, 2, 0)",), ("nn.MaxPool2d(2, padding=1)",),
        ("nn.BatchNorm2d(3)", Normal(2, 3)), ("nn.BatchNorm2d(3, momentum=1.5)",), ("nn.LayerNorm(3)",),
        ("nn.Dropout(0.0)",), ("nn.Dropout(p=1.0)",), ("nn.MSELoss('median')",),
        ("nn.Embedding(3, 2)", make_array([3], "int32")),
        ("nn.CrossEntropyLoss()", Normal(1, 3), make_array([5], "int32")),
        ("nn.SoftmaxCrossEntropyWithLogits(True, 'mean')", Normal(2, 3), Normal(2)),
        ("nn.SequentialCell([len])",), ("nn.Momentum([], 0.1, 0.9)",),
        ("nn.Momentum(nn.Dense(1, 1).trainable_params(), -0.1, 0.9)",),
        ("nn.Momentum(nn.Dense(1, 1).trainable_params(), 0.1, -0.9)",),
        ("lambda x: x[5]", Normal(2)), ("bool", Normal(2)), ("Tensor('text')",), ("Tensor(None)",),
    ]
]  # fmt: skip
