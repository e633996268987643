"""Metrics and training wrappers."""

from tests.conformance.case import Booleans, Case, Integers, Normal, Probabilities
from tests.conformance.training_cases import HostCase

MASKS = Integers(2, 2, 6, 7), Integers(3, 2, 6, 7)
BINARY = Integers(2, 4, 3, 5), Integers(2, 4, 3, 5)
TWO_BATCHES = (
    "lambda x, y: (lambda m: [m.update(x[:3], y[:3]), m.update(x[3:], y[3:]), m.eval()][2])({})"
)
RATES = "sensitivity tnr precision npv fnr fpr fdr for pt ts acc ba f1 mcc fm bm mk"
CANDIDATES = (
    "[x[0].tolist(), x[1, :7].tolist()], [[y[0].tolist(), y[1].tolist()], [y[1, :9].tolist()]]"
)
CASES = [
    *[
        HostCase(TWO_BATCHES.format(code), *inputs)
        for code, inputs in [
            ("train.Perplexity()", (Probabilities(6, 4), Integers(4, 6))),
            ("train.Perplexity(1)", (Probabilities(6, 4), Integers(4, 6))),
            ("train.Dice()", (Probabilities(6, 4), Integers(2, 6, 4))),
            ("train.ConfusionMatrix(3)", (Normal(9, 3), Integers(3, 9))),
            ("train.ConfusionMatrix(4, 'target')", (Integers(3, 9), Integers(3, 9))),
            ("train.ConfusionMatrix(2, 'prediction', 0.3)", (Probabilities(9), Integers(2, 9))),
            ("train.ConfusionMatrix(3, 'all')", (Normal(9, 3), Integers(3, 9))),
            ("train.ConfusionMatrixMetric(False, 'F1 score')", BINARY),
            ("train.ConfusionMatrixMetric(True, 'mcc', True)", BINARY),
            ("train.Precision('multilabel')", (Integers(2, 6, 4), Integers(2, 6, 4))),
            ("train.Recall('multilabel')", BINARY),
        ]
    ],
    HostCase(f"lambda x, y: [train.ConfusionMatrixMetric(metric_name=name)(x, y) for name in '{RATES}'.split()]", *BINARY),
    *[
        HostCase(f"lambda x, y: train.{code}(x, y, 1)", *MASKS)
        for code in (
            "HausdorffDistance()", "HausdorffDistance('taxicab', 80.0, True, False)", "MeanSurfaceDistance()",
            "MeanSurfaceDistance(True, 'chessboard')", "RootMeanSquareDistance(True)",
        )
    ],
    HostCase("lambda x, y: train.HausdorffDistance()(x[None], y[None], 1)", Integers(2, 9, 9), Booleans(9, 9)),
    HostCase(f"lambda x, y: train.BleuScore(3)({CANDIDATES})", Integers(3, 2, 12), Integers(3, 2, 12)),
    HostCase(f"lambda x, y: train.BleuScore(2, True)({CANDIDATES})", Integers(3, 2, 12), Integers(3, 2, 14)),
    HostCase("train.CosineSimilarity()", Normal(3, 4)),
    HostCase("train.CosineSimilarity('dot', 'mean', False)", Normal(3, 4)),
    HostCase("train.ROC(pos_label=2)", Integers(5, 12, dtype="float32"), Integers(3, 12)),
    HostCase("lambda x, y: train.auc(*train.ROC()(x, y)[:2])", Normal(12), Integers(2, 12)),
    HostCase("lambda x, y: [train.auc(x, y, True), train.auc(-np.sort(x), y)]", Normal(5), Normal(5)),
    HostCase("lambda x: train.OcclusionSensitivity(0.5, 1, 4)(nn.Softmax(), x, np.array(1))", Normal(1, 6)),
    HostCase("lambda: np.array(train.names())"),
    HostCase("lambda: np.array([x.__name__ for x in ms.amp.get_white_list() + ms.amp.get_black_list()])"),
    Case("nn.WithGradCell(nn.Dense(3, 2), nn.MSELoss())", Normal(4, 3), Normal(4, 2), grad=False),
    Case("nn.ForwardValueAndGrad(nn.Dense(3, 2), get_all=True, sens_param=True)", Normal(4, 3), Normal(4, 2), grad=False),
    Case("(lambda n: nn.ForwardValueAndGrad(n, ms.ParameterTuple(n.trainable_params()), get_by_list=True))(nn.Dense(3, 2))", Normal(4, 3), grad=False),
    Case("nn.ParameterUpdate(ms.Parameter(Tensor([1.0, 2.0]), 'w'))", Normal(2), grad=False),
    *[
        Case(f"nn.{name}(nn.WithLossCell(nn.Dense(3, 2), nn.MSELoss()), 2)", Normal(4, 3), Normal(4, 2))
        for name in ("GradAccumulationCell", "PipelineCell", "MicroBatchInterleaved")
    ],
    *[
        Case(f"nn.TimeDistributed(nn.Dense(3, 2), {axes})", Normal(2, 4, 5, 3))
        for axes in ("1", "1, 0", "0, 1", "-2, 1")
    ],
]  # fmt: skip
