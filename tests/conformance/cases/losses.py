"""Losses."""

from tests.conformance.case import (
    Case,
    Integers,
    Normal,
    Probabilities,
    make_array,
    make_operator_cases,
)

CASES = [
    *[
        Case(f"nn.{name}(reduction='{reduction}')", Normal(3, 4), Probabilities(3, 4))
        for name in ("MSELoss", "L1Loss", "SmoothL1Loss", "CrossEntropyLoss")
        for reduction in ("none", "mean", "sum")
    ],
    *[
        Case(f"nn.{name}reduction='{reduction}')", Normal(4, 3), Integers(3, 4))
        for name in ("SoftmaxCrossEntropyWithLogits(True, ", "CrossEntropyLoss(", "NLLLoss(")
        for reduction in ("none", "mean", "sum")
    ],
    *[
        Case(f"nn.CrossEntropyLoss({arguments})", Normal(3, 3, 2), make_array([[0, 1], [2, 1], [2, 0]], "int32"))
        for arguments in (
            "", "ignore_index=1", "Tensor([1.0, 2.0, 0.5])", "label_smoothing=0.2",
            "Tensor([1.0, 2.0, 0.5]), 1, 'mean', 0.2",
        )
    ],
    Case("nn.SoftmaxCrossEntropyWithLogits(True, 'mean')", Normal(4, 3), Integers(3, 4, dtype="int64")),
    Case("nn.SoftmaxCrossEntropyWithLogits()", Normal(2, 3), make_array([[0, 1, 0], [0.2, 0.3, 0.5]])),
    Case("ops.SoftmaxCrossEntropyWithLogits()", Normal(2, 3), make_array([[0, 1, 0], [0.2, 0.3, 0.5]])),
    Case("ops.SparseSoftmaxCrossEntropyWithLogits()", Normal(4, 3), Integers(3, 4)),
    Case("ops.SparseSoftmaxCrossEntropyWithLogits(True)", Normal(4, 3), Integers(3, 4), grad=False),
    Case("nn.BCEWithLogitsLoss()", Normal(2, 3), Probabilities(2, 3)),
    Case("nn.BCEWithLogitsLoss('none', Tensor([1.0, 2, 3]), Tensor([2.0, 1, 4]))", Normal(2, 3), Probabilities(2, 3)),
    Case("nn.SmoothL1Loss(0.3)", Normal(5), Normal(5)),
    *make_operator_cases("cross_entropy nll_loss", Normal(4, 3), Integers(3, 4)),
    *make_operator_cases("mse_loss l1_loss smooth_l1_loss binary_cross_entropy_with_logits", Normal(4), Probabilities(4)),
    Case("lambda x: nn.LossBase('sum').get_loss(x, 2.0)", Normal(2, 3)),
    Case("nn.WithLossCell(nn.Dense(3, 2), nn.MSELoss())", Normal(4, 3), Normal(4, 2)),
    Case("nn.WithEvalCell(nn.Dense(3, 2), nn.MSELoss())", Normal(4, 3), Normal(4, 2)),
]  # fmt: skip
