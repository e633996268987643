"""The compilation and the arguments of the optimizers that wrap an Optax transformation."""

import numpy as np

from jaxms import Parameter, Tensor, nn, optim
from jaxms.functional._update_rules import make_optax_rule


def test_weights_of_equal_shape_share_one_trace(monkeypatch):
    traced_options = []

    def make_adam(**options):
        traced_options.append(options)
        return optim.adam(**options)

    monkeypatch.setattr(nn.Adam, "_rule", make_optax_rule(make_adam))
    shapes = [(2, 3), (3,)] * 4
    weights = [Parameter(np.zeros(shape, np.float32), f"w{i}") for i, shape in enumerate(shapes)]
    groups = [{"params": weights[:2], "lr": 0.5}, {"params": weights[2:]}]
    nn.Adam(groups, 0.25)([Tensor(np.ones(shape, np.float32)) for shape in shapes])
    assert len(traced_options) == 2
    # Adam's first step has the size of the learning rate, up to the rounding of 1 − β₂.
    for weight, learning_rate in zip(weights, [0.5] * 2 + [0.25] * 6, strict=True):
        np.testing.assert_allclose(weight, -learning_rate, rtol=2e-5)


def test_a_changed_hyperparameter_takes_effect():
    weight = Parameter(np.zeros(1, np.float32), "w")
    optimizer = nn.SGD([weight], 1.0, momentum=0.5)
    optimizer([Tensor([1.0])])
    optimizer.dampening = 0.5
    optimizer.momentum.set_data(0.25)
    optimizer([Tensor([1.0])])
    assert weight.tolist() == [-1 - (0.25 + 0.5)]
