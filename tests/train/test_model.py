"""`Model` and its callbacks. MindSpore's recorded results are among the conformance programs."""

import re
import struct
import time

import numpy as np
import pytest

import jaxms as ms
from jaxms import Tensor, nn, ops, train
from tests.helpers import random_normal

X = random_normal(4, 8, 2)
BATCHES = [(x, np.int32(x[:, 0] > 0)) for x in X]


def make_model(learning_rate=0.5, **options):
    ms.set_seed(0)
    net = nn.Dense(2, 2)
    optimizer = nn.SGD(net.trainable_params(), learning_rate)
    return ms.Model(net, nn.CrossEntropyLoss(), optimizer, {"accuracy"}, **options)


def test_fit_learns_from_a_list_and_monitors_report(capsys):
    model, history = make_model(), train.History()
    callbacks = [train.LossMonitor(4), train.TimeMonitor(), train.ProgressBar(), history]
    model.fit(10, BATCHES, BATCHES, 5, callbacks)
    assert model.eval(BATCHES)["accuracy"] > 0.95
    assert len(history.history["net_output"]) == 10 and len(history.history["accuracy"]) == 2
    printed = capsys.readouterr()
    assert f"epoch: 10 step: 4, loss is {history.history['net_output'][-1]}" in printed.out
    assert printed.out.count("Train epoch time") == 10 and "40/40" in printed.err


@pytest.mark.parametrize(
    ("device_target", "mode", "expected_steps"),
    [
        ("GPU", ms.GRAPH_MODE, [6, 12]),
        ("GPU", ms.PYNATIVE_MODE, list(range(1, 13))),
        ("CPU", ms.GRAPH_MODE, list(range(1, 9))),
    ],
)
def test_sink_mode_has_the_steps_and_events_of_mindspore(device_target, mode, expected_steps):
    reference, sink_model, steps = make_model(), make_model(), []
    reference.train(expected_steps[-1] // len(BATCHES), BATCHES)
    ms.set_context(device_target=device_target, mode=mode)
    record_step = train.LambdaCallback(
        on_train_step_end=lambda c: steps.append(c.original_args().cur_step_num)
    )
    sink_model.train(2, BATCHES, record_step, dataset_sink_mode=True, sink_size=6)
    assert steps == expected_steps
    np.testing.assert_allclose(sink_model.predict(X[0]), reference.predict(X[0]), atol=1e-6)


@pytest.mark.parametrize("sink", [False, True])
def test_non_finite_loss_stops_training_and_saving(tmp_path, sink):
    ms.set_context(device_target="GPU", mode=ms.GRAPH_MODE)
    invalid_batches = [*BATCHES[:2], (X[2] * np.nan, BATCHES[2][1]), BATCHES[3]]
    checkpoint_callback = train.ModelCheckpoint(
        "net", tmp_path, train.CheckpointConfig(exception_save=True)
    )
    with pytest.raises(FloatingPointError, match="nan at step 3, in epoch 1"):
        make_model().train(2, invalid_batches, checkpoint_callback, dataset_sink_mode=sink)
    assert sorted(p.name for p in tmp_path.iterdir()) == (
        [] if sink else ["net-1_1.ckpt", "net-1_2.ckpt"]
    )


@pytest.mark.parametrize("sink", [False, True])
def test_label_out_of_range_stops_training_and_is_not_saved(tmp_path, sink):
    invalid_batches = [BATCHES[0], (X[1], np.full(8, 5, np.int32)), *BATCHES[2:]]
    config = train.CheckpointConfig(exception_save=True)
    checkpoint_callback = train.ModelCheckpoint("net", tmp_path, config)
    with pytest.raises(ValueError, match=r"must be in \[0, 2\), but got 5"):
        make_model().train(2, invalid_batches, checkpoint_callback, dataset_sink_mode=sink)
    for path in tmp_path.iterdir():
        assert all(np.isfinite(value).all() for value in ms.load_checkpoint(path).values())


def test_non_finite_weights_never_replace_a_checkpoint(tmp_path):
    checkpoint_callback = train.ModelCheckpoint(
        "net", tmp_path, train.CheckpointConfig(keep_checkpoint_max=1)
    )
    set_infinite_rate = train.LearningRateScheduler(lambda learning_rate, step: np.inf)
    with pytest.raises(FloatingPointError, match="weights"):
        make_model().train(1, BATCHES, [checkpoint_callback, set_infinite_rate])
    assert [path.name for path in tmp_path.iterdir()] == ["net-1_1.ckpt"]


def test_checkpoints_rotate_and_preserve_earlier_runs(tmp_path):
    config = train.CheckpointConfig(
        3, keep_checkpoint_max=2, append_info=["epoch_num", {"note": "a"}]
    )
    for _ in range(2):
        make_model().train(2, BATCHES, train.ModelCheckpoint("net", tmp_path, config))
    names = sorted(path.name for path in tmp_path.iterdir())
    assert names == ["net-2_2.ckpt", "net-2_4.ckpt", "net_1-2_2.ckpt", "net_1-2_4.ckpt"]
    last = ms.load_checkpoint(tmp_path / names[1])
    assert (last["epoch_num"], last["global_step"], last["note"]) == (2, 8, "a")


def test_exception_save_writes_a_checkpoint_on_interrupt(tmp_path):
    def interrupt(context):
        raise KeyboardInterrupt

    checkpoint_callback = train.ModelCheckpoint(
        "net", tmp_path, train.CheckpointConfig(99, exception_save=True)
    )
    with pytest.raises(KeyboardInterrupt):
        make_model().train(
            2, BATCHES, [checkpoint_callback, train.LambdaCallback(on_train_epoch_end=interrupt)]
        )
    assert [path.name for path in tmp_path.iterdir()] == ["net-1_4_breakpoint.ckpt"]


def test_early_stopping_restores_best_weights_and_plateau_reduces_learning_rate():
    flipped_batches, reference, stopped = (
        [(x, 1 - y) for x, y in BATCHES],
        make_model(),
        make_model(),
    )
    reference.train(1, BATCHES)
    stop = train.EarlyStopping(patience=2, restore_best_weights=True)
    stopped.fit(
        9,
        BATCHES,
        flipped_batches,
        callbacks=[stop, train.ReduceLROnPlateau(patience=1, factor=0.5)],
    )
    assert stop.stopped_epoch == 3 and stopped.train_network.optimizer.learning_rate == 0.125
    np.testing.assert_array_equal(stopped.predict(X[0]), reference.predict(X[0]))


def test_overflows_under_a_loss_scale_do_not_stop_training():
    manager = train.DynamicLossScaleManager()
    model = make_model(amp_level="O2", loss_scale_manager=manager)
    model.train(12, BATCHES)
    assert model.eval(BATCHES)["accuracy"] > 0.9
    assert manager.get_loss_scale() == model.train_network.scale_sense < 2**24


def test_training_mode_is_restored_after_a_callback_evaluates():
    net = nn.SequentialCell(nn.BatchNorm1d(2, momentum=0.0), nn.Dense(2, 2))
    model = ms.Model(net, nn.CrossEntropyLoss(), nn.SGD(net.trainable_params()), {"loss"})
    model.train(1, BATCHES, train.LambdaCallback(on_train_step_end=lambda _: model.eval(BATCHES)))
    np.testing.assert_allclose(net[0].moving_mean, X[-1].mean(0), rtol=1e-5)


def read_events(directory):
    from tensorboardX.proto.event_pb2 import Event

    data = next(directory.iterdir()).read_bytes()
    while data:
        (size,) = struct.unpack("<Q", data[:8])
        event, data = Event.FromString(data[12 : 12 + size]), data[16 + size :]
        yield from ((value.tag, event.step, value.simple_value) for value in event.summary.value)


def test_summary_collector_writes_loss_and_metrics(tmp_path):
    model, history = make_model(), train.History()
    model.fit(2, BATCHES, BATCHES, 2, [train.SummaryCollector(tmp_path, 4), history])
    scalars = {(tag, step): value for tag, step, value in read_events(tmp_path)}
    assert list(scalars) == [
        ("loss", 1),
        ("loss", 4),
        ("loss", 8),
        ("accuracy", 8),
        ("eval_loss", 8),
    ]
    assert scalars["loss", 8] == history.history["net_output"][-1]


def test_summary_operators_record_from_compiled_code(tmp_path):
    @ms.jit
    def step(x):
        ops.ScalarSummary()("mean", x.mean())
        ops.TensorSummary()("x", x), ops.HistogramSummary()("h", x)
        ops.ImageSummary()("image", x.reshape(1, 1, 1, 2).broadcast_to((1, 3, 2, 2)) / 9)

    with train.SummaryRecord(tmp_path) as record:
        for number in (1, 2):
            step(Tensor([1.0, 3.0]) * number)
            record.record(number)
    scalars = list(read_events(tmp_path))
    assert [row[1:] for row in scalars if row[0] == "mean"] == [(1, 2), (2, 4)] and len(
        scalars
    ) == 8


def test_plugin_filter_discards_the_other_values(tmp_path):
    with train.SummaryRecord(tmp_path) as record:
        record.add_value("scalar", "kept", Tensor(1.0))
        record.add_value("histogram", "discarded", Tensor([1.0, 2.0]))
        record.record(1, plugin_filter=lambda plugin: plugin == "scalar")
        record.record(2)
    assert list(read_events(tmp_path)) == [("kept", 1, 1)]


def test_summary_write_errors_are_logged_unless_raise_exception(tmp_path, monkeypatch, caplog):
    def fail(*args):
        raise OSError("disk full")

    def record_scalar(**options):
        with train.SummaryRecord(tmp_path, **options) as record:
            monkeypatch.setattr(record._writer, "add_scalar", fail)
            record.add_value("scalar", "loss", Tensor(1.0))
            record.record(1)

    record_scalar()
    assert "disk full" in caplog.text
    with pytest.raises(OSError, match="disk full"):
        record_scalar(raise_exception=True)


@pytest.mark.parametrize("sink", [False, True])
def test_time_monitor_reports_the_data_fetch_time(capsys, sink):
    class SlowBatches(list):
        def __iter__(self):
            for batch in super().__iter__():
                time.sleep(0.005)
                yield batch

    make_model().train(1, SlowBatches(BATCHES), train.TimeMonitor(data_time=True), sink)
    times = re.search(r"step time: (\S+) ms \(data time: (\S+) ms\)", capsys.readouterr().out)
    assert 5 <= float(times[2]) < float(times[1])


def test_convert_to_thor_model_passes_positional_arguments():
    net, loss_fn, manager = nn.Dense(2, 2), nn.CrossEntropyLoss(), train.FixedLossScaleManager(4)
    optimizer = nn.thor(net, 0.1, 0.03, 0.9, batch_size=8)
    model = train.ConvertModelUtils.convert_to_thor_model(
        ms.Model(net), net, loss_fn, optimizer, {"accuracy"}, "O0", manager
    )
    assert model.train_network.scale_sense == 4 and list(model.eval(BATCHES)) == ["accuracy"]


@pytest.mark.parametrize(
    ("call", "name"),
    [
        (lambda: ms.Model(nn.ReLU()).predict(X, backend="lite"), "backend"),
        (lambda: ms.Model(nn.ReLU()).predict(X, config={}), "config"),
        (lambda: ms.Profiler(start_profile=False).analyse("traces"), "offline_path"),
        (lambda: ms.Profiler(start_profile=False).analyse(step_list=[1]), "step_list"),
        (lambda: train.SummaryRecord("summaries", max_file_size=1024), "max_file_size"),
        (lambda: train.SummaryCollector("summaries", export_options={}), "export_options"),
    ],
)
def test_unsupported_argument_is_named(call, name):
    with pytest.raises(NotImplementedError, match=f"'{name}'"):
        call()


def test_invalid_arguments_are_named():
    with pytest.raises(ValueError, match="'loss_scale'"):
        ms.Model(nn.ReLU(), loss_scale=2)
    with pytest.raises(ValueError, match="'amp_level'"):
        ms.Model(nn.ReLU(), amp_level="O2")
    with pytest.raises(TypeError, match="must have a length"):
        make_model().train(1, iter(BATCHES))
    with pytest.raises(ValueError, match="no batches"):
        make_model().train(1, [])
    with pytest.raises(ValueError, match="'metrics'"):
        ms.Model(nn.ReLU()).eval(BATCHES)
    with pytest.raises(ValueError, match="'monitor' must be in"):
        make_model().fit(1, BATCHES, BATCHES, callbacks=train.EarlyStopping("acc"))


def test_export_writes_the_inference_pass(tmp_path):
    net = nn.SequentialCell(nn.Dense(2, 3), nn.Dropout(p=0.5)).set_train()
    ms.export(net, Tensor(X[0]), file_name=tmp_path / "net", file_format="STABLEHLO")
    program = (tmp_path / "net.mlirbc").read_bytes()
    assert b"dot_general" in program and net[0].weight.asnumpy().tobytes() in program
    assert b"threefry" not in program and net.training
    with pytest.raises(NotImplementedError, match="MINDIR"):
        ms.export(net, Tensor(X[0]), file_name="net", file_format="MINDIR")


def test_profiler_writes_a_trace(tmp_path):
    profiler = ms.Profiler(output_path=tmp_path)
    ops.ones(2).asnumpy()
    profiler.analyse()
    assert list(tmp_path.rglob("*.xplane.pb"))
