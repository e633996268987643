"""The Transformer and its parts, CellDict, and the operator attributes of layers."""

from tests.conformance.case import Case, Integers, Normal, make_array

CAUSAL_MASK = make_array([[0, 1, 1], [0, 0, 1], [0, 0, 0]], "bool")
PADDING_MASK = make_array([[0, 0, 1], [0, 0, 0]], "bool")
# Rounding errors grow through several normalizations of four features.
TOLERANCE = 2e-4

CASES = [
    Case("nn.TransformerEncoderLayer(4, 2, 6)", Normal(3, 2, 4), CAUSAL_MASK, PADDING_MASK, tolerance=TOLERANCE),
    Case("nn.TransformerDecoderLayer(4, 2, 6, 0.0, 'gelu', 1e-3, True, True)", Normal(2, 3, 4), Normal(2, 3, 4), CAUSAL_MASK, Normal(3, 3), PADDING_MASK, Normal(2, 3), tolerance=TOLERANCE),
    Case("nn.TransformerEncoder(nn.TransformerEncoderLayer(4, 1, 3, norm_first=True), 2, nn.LayerNorm((4,)))", Normal(3, 4), grad=False, tolerance=TOLERANCE),
    Case("nn.TransformerDecoder(nn.TransformerDecoderLayer(4, 1, 3), 2)", Normal(3, 1, 4), Normal(2, 1, 4), grad=False, tolerance=TOLERANCE),
    Case("nn.Transformer(4, 2, 1, 1, 3, batch_first=True)", Normal(2, 3, 4), Normal(2, 3, 4), None, CAUSAL_MASK, None, PADDING_MASK, None, PADDING_MASK, grad=False, tolerance=TOLERANCE),
    Case(
        "lambda q, k, w, b, o: ops.function.nn_func.multi_head_attention_forward(q, k, k, 4, 2, None, b, None, None, True, 0.5, o, b[:4], False, None, None, True, o, w, w * 2)",
        Normal(1, 2, 4), Normal(3, 2, 2), Normal(4, 2), Normal(12), Normal(4, 4), tolerance=TOLERANCE,
    ),
    Case("nn.layer.CosineSimilarity(0, 1e-3)", Normal(3, 2), Normal(3, 2)),
    Case("lambda: [str([p.name for p in d.get_parameters()]) + str(list(d)) for d in [nn.CellDict([('b', nn.Dense(1, 1)), ('r', nn.ReLU())])] if not d.update({'a': nn.PReLU()}) and d.pop('r')]"),
    Case("nn.CellDict({'a.b': nn.ReLU()})", raises=True),
    Case("nn.CellDict({'keys': nn.ReLU()})", raises=True),
    Case("nn.CellDict({1: nn.ReLU()})", raises=True),
    Case("lambda x, c=nn.Conv1d(2, 1, 2, weight_init='ones'): c.squeeze(c.conv2d(c.expand_dims(x, 2), c.weight))", Normal(1, 2, 3)),
    Case("lambda x, c=nn.Conv1dTranspose(2, 1, 2, 2, weight_init='ones'): (c.squeeze(c.conv2d_transpose(c.expand_dims(x, 2), c.weight, (1, 1, 1, 6))), c.is_same, c.shape(x))", Normal(1, 2, 3)),
    Case("lambda x, d=nn.Dense(3, 2, 'ones', 'ones'): (d.bias_add(d.matmul(d.reshape(x, (-1, 3)), d.weight), d.bias), d.shape_op(x), d.activation_flag)", Normal(1, 2, 3)),
    Case("lambda x, b=nn.BatchNorm2d(2), p=nn.MaxPool2d(2, 2): p.max_pool(b.bn_infer(x, b.gamma, b.beta, b.moving_mean, b.moving_variance)[0])", Normal(1, 2, 2, 4)),
    Case("lambda i, e=nn.Embedding(3, 2, embedding_table='ones'): e.array_mul(e.one_hot(e.reshape_flat(i, e.shp_flat), 3, e.on_value, e.off_value), e.embedding_table)", Integers(3, 2, 2), grad=False),
]  # fmt: skip
