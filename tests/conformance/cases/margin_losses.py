"""Losses with a margin, for regression and segmentation, and for label sequences."""

from tests.conformance.case import (
    Case,
    Integers,
    Normal,
    Positive,
    Probabilities,
    make_array,
    make_expression_cases,
)

SIGNS = make_array([1, -1, -1])
LABELS = make_array([[1, 1, 2], [2, 1, 0]], "int32")
STEP_COUNTS, LABEL_COUNTS = make_array([5, 4], "int32"), make_array([3, 2], "int32")
SPARSE_LABELS = (
    make_array([[0, 0], [0, 1], [0, 2], [1, 0], [1, 1]], "int64"),
    make_array([1, 1, 0, 0, 1], "int32"),
)

CASES = [
    *make_expression_cases("a, b, y", ["ops.cosine_embedding_loss(a, b, y, -0.5, 'none')", "nn.CosineEmbeddingLoss(-0.2)(a, b, y)"], Normal(3, 4), Normal(3, 4), SIGNS.astype("int32")),
    *make_expression_cases("a, b", [
        "ops.margin_ranking_loss(a, b, ops.sign(a * b), 0.5, 'none')", "nn.MarginRankingLoss(0.5, 'sum')(a, b, ops.sign(b))",
        "ops.huber_loss(a, b, 'none', 0.7)", "nn.HuberLoss()(a, b[0])", "nn.MAELoss('sum')(a, b)", "nn.RMSELoss()(a, b)",
        "nn.TripletMarginWithDistanceLoss(swap=True, reduction='none')(a, b, a * b)", "nn.TripletMarginWithDistanceLoss(lambda x, y: (x - y).abs().sum(1))(a, b, a * b)",
    ], Normal(3, 4), Normal(3, 4)),
    *make_expression_cases("x, y", [
        "ops.multilabel_soft_margin_loss(x, y, Tensor([1.0, 2, 3, 4]), 'none')", "nn.MultiLabelSoftMarginLoss()(x, y)", "nn.DiceLoss()(x, y)",
        "nn.MultiClassDiceLoss()(x, y)", "nn.MultiClassDiceLoss(Tensor([[1.0, 2]] * 4), 1, 'sigmoid')(x, y)",
        "nn.PoissonNLLLoss(full=True, reduction='none')(x, 4 * y)", "nn.PoissonNLLLoss(False)(x.abs(), y)",
        "ops.gaussian_nll_loss(x, y, y[:, 0], True, 0.3, 'none')", "nn.GaussianNLLLoss()(x, y, y)",
    ], Normal(3, 4), Probabilities(3, 4)),
    *make_expression_cases("x", ["ops.hinge_embedding_loss(x, Tensor([1.0, -1, -1, -1]), 0.5, 'none')", "nn.HingeEmbeddingLoss()(x, Tensor([1.0, -1, 1, -1]))"], Normal(4)),
    Case("nn.FocalLoss(Tensor([1.0, 2, 3]), 1.5, 'none')", Normal(2, 3, 2, 2), Integers(3, 2, 1, 2, 2)),
    Case("nn.FocalLoss(Tensor([1.0, 2, 3]), reduction='none')", Normal(2, 3), Integers(2, 2, 3)),
    *make_expression_cases("x, y", ["ops.multi_margin_loss(x, y, 2, 2, Tensor([1.0, 2, 3, 4]), 'none')", "ops.MultiMarginLoss()(x, y)", "nn.MultiMarginLoss(1, 0.5, 'sum')(x, y)"], Normal(3, 4), Integers(4, 3, dtype="int64")),
    Case("ops.operations.nn_ops.SparseSoftmaxCrossEntropyWithLogitsV2()", Normal(3, 4), Integers(4, 3), grad=False),
    Case(
        "lambda w, b, y, x: nn.SampledSoftmaxLoss(2, 5, 2, (Tensor([4, 0]), Tensor([[0.5, 0.25]] * 3), Tensor([0.4, 0.2])))(w, b, y, x)",
        Normal(5, 4), Normal(5), Integers(5, 3, 2), Normal(3, 4),
    ),
    *make_expression_cases("x, y, t, n", [
        "ops.ctc_loss(ops.log_softmax(x), y, t, n)", "ops.CTCLossV2()(ops.log_softmax(x), y, t, n)", "nn.CTCLoss(reduction='sum')(x, y, t, n)",
        "nn.CTCLoss(3, 'none')(ops.log_softmax(x)[:, 0], y[0], t[:1], n[:1])",
    ], Normal(5, 2, 4), LABELS, STEP_COUNTS, LABEL_COUNTS),
    *[Case(f"ops.CTCLoss({arguments})", Normal(5, 2, 3), *SPARSE_LABELS, make_array([5, 5], "int32")) for arguments in ("True", "False, False", "True, False")],
    Case("ops.NoRepeatNGram(2)", Integers(3, 2, 2, 5), Normal(2, 2, 3), grad=False),
    Case(
        "lambda a, b: (ops.EditDistance()(a[:, :3], a[:, 3], Tensor([2, 2, 3]), b[:, :3], b[:, 3], Tensor([2, 2, 3])), ops.EditDistance(False)(a[:, :3], a[:, 3], Tensor([2, 2, 3]), b[:, :3], b[:, 3], Tensor([2, 2, 3])))",
        make_array([[0, 0, 0, 1], [0, 0, 2, 2], [1, 0, 0, 3], [1, 1, 1, 4]], "int64"), make_array([[0, 0, 0, 2], [0, 0, 1, 2], [0, 0, 2, 5], [0, 1, 0, 1], [1, 1, 0, 4]], "int64"),
    ),
    *make_expression_cases("x, y, dy", [
        "(G.KLDivLossGrad('none')(dy, x, y), G.KLDivLossGrad('batchmean')(dy[0, 0], x, y), G.BinaryCrossEntropyGrad()(x, y, dy[0, 0]), G.SigmoidCrossEntropyWithLogitsGrad()(x, y, dy))",
        "(G.SmoothL1LossGrad(0.2)(x, y, dy), G.NLLLossGrad()(x, dy[0, 0], Tensor([2, 0], ms.int32), y[0], y[1, 0]))",
    ], Probabilities(2, 3), Probabilities(2, 3), Positive(2, 3), grad=False),
    Case("ops.huber_loss", Normal(2), Normal(2), "mean", 0.0, raises=True),
    Case("ops.cosine_embedding_loss", Normal(3, 2), Normal(3, 2), SIGNS, 2.0, raises=True),
]  # fmt: skip
