"""Recurrent layers and operators."""

from tests.conformance.case import Case, Normal, make_array
from tests.conformance.shared_inputs import TANH_TOLERANCE

SEQUENCES, LENGTHS = Normal(4, 3, 2), make_array([4, 1, 3], "int32")
CASES = [
    *(Case(f"nn.{layer}", SEQUENCES) for layer in ("LSTM(2, 3)", "GRU(2, 3, 2, batch_first=True)", "RNN(2, 3, nonlinearity='relu')", "RNN(2, 3, has_bias=False, bidirectional=True)")),
    Case("nn.GRU(2, 3, 2, bidirectional=True)", SEQUENCES, Normal(4, 3, 3), LENGTHS, tolerance=TANH_TOLERANCE),
    Case("nn.LSTM(2, 3, 2, bidirectional=True)", SEQUENCES, None, LENGTHS),
    Case("nn.GRUCell(2, 3)", Normal(4, 2), Normal(4, 3)), Case("nn.RNNCell(2, 3, False, 'relu')", Normal(4, 2), Normal(4, 3)),
    Case("lambda x, h, c, w: ops.LSTM(2, 3, 1, True, False, 0.0)(x, h, c, w)[:3]", SEQUENCES, Normal(1, 3, 3), Normal(1, 3, 3), Normal(72, 1, 1)),
]  # fmt: skip
