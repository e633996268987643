"""The callbacks that recover a run, and the utilities around `Model`."""

import os
import signal

import numpy as np
import pytest

import jaxms as ms
from jaxms import Tensor, amp, nn, ops, train
from tests.train.test_resume import BATCHES, X, make_model


def run_at_step(step, action):
    return train.LambdaCallback(
        on_train_step_end=lambda context: context.original_args().cur_step_num == step and action()
    )


def test_backup_restores_the_last_epoch_and_is_then_deleted(tmp_path):
    reference, resumed = make_model(), make_model()
    reference.train(3, BATCHES)
    with pytest.raises(ZeroDivisionError):
        make_model().train(
            3, BATCHES, [train.BackupAndRestore(tmp_path), run_at_step(6, lambda: 1 / 0)]
        )
    resumed.train(3, BATCHES, train.BackupAndRestore(tmp_path), initial_epoch=1)
    np.testing.assert_array_equal(resumed.predict(X), reference.predict(X))
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("uses_signal", [True, False])
def test_exit_request_saves_and_the_next_run_continues_exactly(tmp_path, uses_signal):
    def request_exit():
        if uses_signal:
            os.kill(os.getpid(), signal.SIGUSR1)
        else:
            config_path.write_text('{"GracefulExit": 1}')

    def make_callback():
        return train.OnRequestExit(True, False, "net", tmp_path, config_path, signal.SIGUSR1)

    config_path, handler = tmp_path / "exit.json", signal.getsignal(signal.SIGUSR1)
    reference, resumed = make_model(), make_model()
    reference.train(2, BATCHES)
    make_model().train(2, BATCHES, [run_at_step(6, request_exit), make_callback()])
    assert ms.load_checkpoint(tmp_path / "rank_0" / "net_train.ckpt")["step_num"] == 6
    assert signal.getsignal(signal.SIGUSR1) == handler
    config_path.unlink(missing_ok=True)
    resumed.train(2, BATCHES, make_callback(), initial_epoch=1)
    np.testing.assert_array_equal(resumed.predict(X), reference.predict(X))


@pytest.mark.slow
def test_flops_are_those_of_the_matrix_products_and_the_weights_are_unaffected(capsys):
    batches, collector = (
        [(np.ones((64, 64), np.float32),) * 2] * 2,
        train.FlopsUtilizationCollector(2, 1e9),
    )
    models = [make_model(nn.Dense(64, 64, "zeros", has_bias=False)) for _ in range(2)]
    for model, callback in zip(models, (collector, None), strict=True):
        model.train(1, batches, callback)
    assert collector.full_model_flops == pytest.approx(2 * 2 * 64**3, rel=0.1)
    assert capsys.readouterr().out.count("mfu:") == 2
    np.testing.assert_array_equal(*(model.predict_network.weight for model in models))


def test_dataset_helper_continues_across_its_iterations():
    helper = train.DatasetHelper(BATCHES, sink_size=3)
    network = train.connect_network_with_dataset(nn.MSELoss(), helper)
    batches = [batch for _ in range(2) for batch in helper]
    np.testing.assert_array_equal([x for x, _ in batches], [x for x, _ in (BATCHES * 2)[:6]])
    assert helper.sink_size() == 3 and network(*batches[0]) == 0


@pytest.mark.slow
def test_files_convert_in_both_directions(tmp_path):
    for name in ("a1", "b1"):
        ms.save_checkpoint({"w": [1.5], "note": name}, tmp_path / name)
    train.ckpt_to_safetensors(tmp_path, tmp_path / "out", {"w": "weight"}, "^a")
    train.safetensors_to_ckpt(tmp_path / "out" / "a1.safetensors")
    assert sorted(path.name for path in (tmp_path / "out").iterdir()) == [
        "a1.ckpt",
        "a1.safetensors",
    ]
    loaded = train.load_checkpoint_async(tmp_path / "out" / "a1.ckpt").result()
    assert (loaded["weight"].tolist(), loaded["note"]) == ([1.5], "a1")
    assert not train.async_ckpt_thread_status()


@pytest.mark.slow
def test_gradient_accumulation_equals_a_step_on_the_whole_batch():
    reference, net = make_model(), nn.Dense(2, 2, "ones", "zeros")
    accumulating = nn.GradAccumulationCell(nn.WithLossCell(net, nn.MSELoss()), 2)
    ms.Model(accumulating, optimizer=nn.Momentum(net.trainable_params(), 0.1, 0.9)).train(
        1, BATCHES
    )
    reference.train(1, BATCHES)
    np.testing.assert_allclose(net.weight, reference.predict_network.weight, atol=1e-6)


class ScaledSum(nn.Cell):
    """Its outputs show which of a layer, an operator and a function round to float16."""

    def __init__(self):
        super().__init__()
        self.dense, self.add = nn.Dense(1, 1, "ones", has_bias=False), ops.Add()

    def construct(self, x):
        return ops.concat([self.dense(x), self.add(x, x * 0), x * 1])


@pytest.mark.parametrize(
    ("white_list", "expected"),
    [([nn.Dense], [True, False, False]), ([ops.Add], [False, True, False])],
)
def test_white_list_rounds_only_what_it_lists(white_list, expected):
    output = amp.custom_mixed_precision(ScaledSum(), white_list=white_list)(Tensor([[1.0001]]))
    assert output.dtype == ms.float32 and (output.ravel() == 1).tolist() == expected


def test_black_list_keeps_a_layer_in_float32():
    net = nn.SequentialCell(nn.Dense(1, 1, 1 + 2**-12, -1.0))  # its weight is 1 in float16
    assert amp.custom_mixed_precision(net, black_list=[nn.Dense])(Tensor([[1.0]])).item() == 2**-12
    assert isinstance(amp.StaticLossScaler(2), amp.LossScaler)


def test_auto_level_applies_to_a_function():
    multiply = amp.auto_mixed_precision(lambda x: ops.matmul(x, x), "auto")
    assert multiply(Tensor([[1.0001]])).item() == 1


def test_roc_accumulates_batches_for_each_class():
    metric, scores = train.ROC(2), np.array([[0.9, 0.1], [0.4, 0.6], [0.6, 0.4], [0.2, 0.8]])
    for rows, labels in zip(np.split(scores, 2), ([0, 0], [1, 1]), strict=True):
        metric.update(rows, labels)
    false_rates, true_rates, _ = metric.eval()
    assert list(map(train.auc, false_rates, true_rates)) == [0.75, 0.75]


@pytest.mark.slow
def test_root_mean_square_distance_is_a_distance():
    assert train.RootMeanSquareDistance()([[1, 0, 0, 0]], [[0, 0, 0, 1]], 1) == 3
