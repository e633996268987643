"""Data and NumPy reference implementations for the tests of THOR."""

import itertools

import jax
import numpy as np

from jaxms import nn, optim
from tests.helpers import random_normal


def keep_diagonal_blocks(matrix, block_size):
    block_indices = np.arange(len(matrix)) // block_size
    return np.where(block_indices[:, None] == block_indices, matrix, 0)


def assert_close(actual, expected):
    np.testing.assert_allclose(actual, expected, rtol=1e-3, atol=1e-4)


def compute_first_update(loss_fn, params, batch, **options):
    tx = optim.scale_by_thor(loss_fn, batch, **options)

    @jax.jit
    def compute_update(params, batch):
        return tx.update(jax.grad(loss_fn)(params, batch), tx.init(params), params, batch=batch)

    return compute_update(params, batch)


def extract_patches(x, kernel, stride, padding, dilation):
    """Return the matrix [sample, position] × [channel, tap] of an NC... input, using loops."""
    x = np.pad(x, [(0, 0), (0, 0), *padding])
    spans = [(k - 1) * rate + 1 for k, rate in zip(kernel, dilation, strict=True)]
    starts = [
        range(0, n - span + 1, s) for n, span, s in zip(x.shape[2:], spans, stride, strict=True)
    ]
    rows = []
    for sample, *origin in itertools.product(range(len(x)), *starts):
        window = [
            slice(start, start + span, rate)
            for start, span, rate in zip(origin, spans, dilation, strict=True)
        ]
        rows.append(x[sample, :, *window].ravel())
    return np.array(rows)


def make_stateful_cell():
    layers = [nn.Conv2d(1, 4, 3), nn.BatchNorm2d(4), nn.ReLU(), nn.Flatten(), nn.Dropout(p=0.1)]
    return nn.SequentialCell([*layers, nn.Dense(144, 2)]).set_train()


X = random_normal(32, 1, 6, 6) + 1
Y = (X[:, 0, 0].sum(1) > X[:, 0, 5].sum(1)).astype(np.int32)
