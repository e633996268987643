"""Multi-head attention."""

import numpy as np

from tests.conformance.case import Case, Normal

IS_PADDING = np.array([[False, False, True], [False, False, False]])
IS_FUTURE = ~np.tri(2, 3, 1, bool)

CASES = [
    Case("nn.MultiheadAttention(4, 2)", Normal(2, 2, 4), Normal(3, 2, 4), Normal(3, 2, 4), IS_PADDING, True, IS_FUTURE),
    Case("nn.MultiheadAttention(4, 2, 0.5, True, True, True, 3, 5, True)", Normal(2, 2, 4), Normal(2, 3, 3), Normal(2, 3, 5), None, True, Normal(4, 2, 3), False, grad=False),
    Case("nn.MultiheadAttention(4, 1, has_bias=False, add_bias_kv=True)", Normal(2, 4), Normal(3, 4), Normal(3, 4), None, False),
    Case("nn.MultiheadAttention(5, 2)", raises=True),
    Case("nn.MultiheadAttention(4, 2)", Normal(2, 4), Normal(3, 4), Normal(3, 4), None, True, Normal(3, 3), raises=True),
]  # fmt: skip
