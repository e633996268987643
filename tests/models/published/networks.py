"""Published networks, run by real MindSpore and then under `jaxms run`.

python networks.py record|compare DIRECTORY NAME ...
"""

import os
import sys
import traceback

import mindspore as ms
import numpy as np
from mindspore import nn, ops


def build_network(name):
    """Return the network and its input image size."""
    if name.startswith("yolo"):
        import detectors

        return detectors.create_detector(name), 128
    import mindcv

    name, _, size = name.partition(":")
    return mindcv.create_model(name, num_classes=10), int(size or 224)


def flatten_outputs(outputs):
    if isinstance(outputs, tuple | list):
        return ops.concat(
            [flatten_outputs(item) for item in outputs if not isinstance(item, int | None)]
        )
    return outputs.reshape(-1).astype(ms.float32)


def make_images(batch_size, size):
    return ms.Tensor(np.random.RandomState(0).randn(batch_size, 3, size, size).astype(np.float32))


def calibrate_batch_norm(net, size):
    """Set BatchNorm's moving statistics from a batch. Otherwise activations vanish with depth."""
    norms = [cell for _, cell in net.cells_and_names() if isinstance(cell, nn.BatchNorm2d)]
    snapshots = [
        (cell.momentum, p, p.asnumpy().copy())
        for cell in norms
        for p in (cell.moving_mean, cell.moving_variance)
    ]
    if snapshots:
        net.set_train()(make_images(2, size) + 0.1)
    for momentum, parameter, previous in snapshots:
        batch_statistic = previous + (parameter.asnumpy() - previous) / momentum
        parameter.set_data(
            ms.Tensor(
                np.abs(batch_statistic) + 0.05 * batch_statistic.mean()
                if "variance" in parameter.name
                else batch_statistic
            )
        )


def record_logits(net, size, path):
    rng = np.random.RandomState(1)
    for parameter in net.get_parameters():
        values = parameter.asnumpy()
        # A zero-initialized layer would mask errors in the preceding layers.
        if values.dtype.kind == "f" and values.size and np.ptp(values) == 0:
            noise = (
                np.abs(rng.randn(*values.shape))
                if "variance" in parameter.name
                else rng.randn(*values.shape)
            )
            parameter.set_data(ms.Tensor(values + 0.02 * noise, parameter.dtype))
    calibrate_batch_norm(net, size)
    logits = flatten_outputs(net.set_train(False)(make_images(1, size))).asnumpy()
    ms.save_checkpoint(net, f"{path}.ckpt")
    np.save(f"{path}.npy", logits)


def compare_and_train(net, size, path):
    is_recorded = os.path.exists(f"{path}.npy")
    if is_recorded:
        assert ms.load_param_into_net(net, ms.load_checkpoint(f"{path}.ckpt"), True) == ([], [])
    logits = [
        flatten_outputs(run(make_images(1, size))).asnumpy()
        for run in (net.set_train(False), ms.jit(net))
    ]
    expected = np.load(f"{path}.npy") if is_recorded else logits[0]
    error = np.abs(logits - expected).max() / np.abs(expected).max()
    assert error < 1e-3, f"logit error relative to the largest logit is {error}"

    loss = nn.WithLossCell(net, lambda outputs, _: flatten_outputs(outputs).tanh().mean())
    step = nn.TrainOneStepCell(loss, nn.Momentum(net.trainable_params(), 1e-3, 0.9)).set_train()
    assert step(make_images(2, size), None).isfinite()
    moments = np.array([np.abs(moment.asnumpy()).max() for moment in step.optimizer.moments])
    assert np.isfinite(moments).all() and (moments > 0).mean() > 0.5
    return f"{error:.0e} from {'MindSpore' if is_recorded else 'the eager run'}"


def main(stage, directory, *names):
    failure_count = 0
    for name in names:
        try:
            ms.set_seed(0)
            run_stage = {"record": record_logits, "compare": compare_and_train}[stage]
            message = run_stage(*build_network(name), f"{directory}/{name}")
            print(name, message or "recorded", flush=True)
        except Exception:
            failure_count += 1
            print(name, "FAILED", traceback.format_exc(), flush=True)
    sys.exit(failure_count)


if __name__ == "__main__":
    main(*sys.argv[1:])
