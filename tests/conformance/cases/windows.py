"""Convolution and pooling."""

from tests.conformance.case import Case, Normal, make_array
from tests.conformance.shared_inputs import IMAGE

CASES = [
    *[
        Case(f"nn.Conv2d(4, {arguments})", IMAGE)
        for arguments in (
            "3, 3", "2, 2", "2, (2, 3), 2", "2, 3, (2, 1), 'valid', has_bias=True", "3, 1, 2",
            "2, 3, 2, 'pad', 1", "2, 3, 1, 'pad', (0, 1, 2, 0)", "2, 3, dilation=2",
            "2, 2, 1, 'valid', dilation=(3, 2)", "6, 3, group=2", "4, 3, 2, group=4",
        )
    ],
    Case("nn.Conv2d(9, 2, 3, 2)", Normal(1, 9, 5, 5)),
    Case("nn.Conv1d(3, 2, 4, 2)", Normal(2, 3, 9)),
    Case("nn.Conv1d(3, 2, 3, 1, 'pad', 2, 2, has_bias=True)", Normal(2, 3, 6)),
    Case("ops.Conv2D(2, 3)", IMAGE, Normal(2, 4, 3, 3)),
    Case("ops.Conv2D(2, 3, pad_mode='pad', pad=(1, 0, 0, 2), stride=2)", IMAGE, Normal(2, 4, 3, 3)),
    Case("lambda *a: ops.conv2d(*a, 2, 'pad', (1, 2))", IMAGE, Normal(2, 4, 3, 3), Normal(2)),
    *[
        Case(f"{template.format(name)}({arguments})", Normal(1, 2, 7, 6))
        for template in ("nn.{}Pool2d", "ops.{}Pool")
        for name in ("Max", "Avg")
        for arguments in ("2", "2, 2", "3, 2, 'same'", "(2, 3), (2, 3), 'same'")
    ],
    *[
        Case(f"nn.{layer}", Normal(1, 2, 7, 6))
        for layer in (
            "MaxPool2d(3, 2, 'pad', 1)", "MaxPool2d(2, 2, 'pad', 0, 2)",
            "MaxPool2d(2, 2, 'pad', 1, ceil_mode=True)", "MaxPool2d(3, 2, 'pad', ceil_mode=True)",
            "AvgPool2d(3, 2, 'pad', 1)", "AvgPool2d(3, 2, 'pad', 1, count_include_pad=False)",
            "AvgPool2d(3, 2, 'pad', 1, True)", "AvgPool2d(2, 2, 'pad', divisor_override=3)",
        )
    ],
    Case("nn.MaxPool2d(2, 2)", make_array([[[[1, 1, 0, 2], [1, 1, 2, 2]]]])),
    Case("nn.MaxPool2d(2, 1)", make_array([[[[1, 1, 0, 2], [1, 1, 2, 2]]]])),
    Case("ops.max_pool2d", Normal(1, 2, 6, 5), 2),
    Case("ops.avg_pool2d", Normal(1, 2, 6, 5), 2, 2, 1),
]  # fmt: skip
