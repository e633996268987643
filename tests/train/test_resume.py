"""Saving loses nothing that the user has, and a resumed run equals an uninterrupted one."""

import shutil

import numpy as np
import pytest

import jaxms as ms
from jaxms import Parameter, Tensor, nn, train
from tests.helpers import TESTS_DIRECTORY, random_normal

X = random_normal(16, 2)
BATCHES = [(x, x) for x in np.split(X, 4)]


def make_model(net=None):
    net = net or nn.Dense(2, 2, "ones", "zeros")
    return ms.Model(net, nn.MSELoss(), nn.Momentum(net.trainable_params(), 0.1, 0.9))


def list_names(directory):
    return sorted(path.name for path in directory.iterdir())


def test_orbax_save_deletes_only_its_own_previous_step(tmp_path):
    ms.save_checkpoint({"w": 1}, tmp_path, format="orbax")
    shutil.copytree(tmp_path / "state_1", tmp_path / "state_2024")
    for name in ("state_1", "state_2"):
        (tmp_path / name).mkdir(exist_ok=True)
        (tmp_path / name / "notes.txt").write_text("keep")
    for value in (2, 3):
        ms.save_checkpoint({"w": value}, tmp_path, format="orbax")
    assert ms.load_checkpoint(tmp_path)["w"] == 3
    assert list_names(tmp_path / "state_1") == list_names(tmp_path / "state_2") == ["notes.txt"]
    assert list_names(tmp_path / "state_2024") == ["default"]
    assert len(list(tmp_path.glob("state_*"))) == 4


def test_released_orbax_checkpoint_loads_beside_an_unrelated_directory(tmp_path):
    source = TESTS_DIRECTORY / "release" / "checkpoints" / "adam.orbax"
    shutil.copytree(source, tmp_path / "run")
    (tmp_path / "run" / "state_2024").mkdir()
    assert ms.load_checkpoint(tmp_path / "run").keys() == ms.load_checkpoint(source).keys()


def test_every_truncation_of_a_file_with_a_crc_is_rejected(tmp_path):
    path = tmp_path / "net.ckpt"
    ms.save_checkpoint({"a": 1.0, "b": "text", "c": [2, 3]}, path, crc_check=True)
    content = path.read_bytes()
    for length in range(len(content)):
        path.write_bytes(content[:length])
        with pytest.raises(train.CheckpointError):
            ms.load_checkpoint(path)


def test_crc_check_warns_if_the_file_has_no_crc(tmp_path, caplog):
    ms.save_checkpoint({"a": 1.0}, tmp_path / "net")
    assert ms.load_checkpoint(tmp_path / "net", crc_check=True)["a"] == 1
    assert "has no CRC" in caplog.text


def test_diverged_statistics_are_not_saved_but_infinite_constants_are(tmp_path):
    net = nn.SequentialCell(nn.BatchNorm1d(2), nn.Dense(2, 2))
    net.mask = Parameter(Tensor([-np.inf]), "mask", requires_grad=False)
    callback = train.ModelCheckpoint("a", tmp_path, train.CheckpointConfig(keep_checkpoint_max=1))
    with pytest.raises(FloatingPointError, match="moving_variance"):
        make_model(net).train(1, [BATCHES[0], (X[:4] * 1e30, X[:4])], callback)
    assert list_names(tmp_path) == ["a-1_1.ckpt"]


@pytest.mark.parametrize(("max_count", "expected_steps"), [(0, [4]), (None, [4]), (2, [3, 4])])
def test_retention_limit_holds_over_repeated_runs(tmp_path, max_count, expected_steps):
    config = train.CheckpointConfig(keep_checkpoint_max=max_count)
    model, callback = make_model(), train.ModelCheckpoint("a", tmp_path, config)
    for _ in range(3):
        model.train(1, BATCHES, callback)
    assert list_names(tmp_path) == [f"a-1_{step}.ckpt" for step in expected_steps]
    assert ms.load_checkpoint(callback.latest_ckpt_file_name)["global_step"] == 12


def test_prefix_and_directory_may_be_functions(tmp_path):
    callback = train.ModelCheckpoint(
        lambda run: f"step{run.cur_step_num}",
        lambda run: tmp_path / str(run.cur_epoch_num),
        train.CheckpointConfig(2),
    )
    make_model().train(2, BATCHES, callback)
    assert list_names(tmp_path / "2") == ["step6.ckpt", "step8.ckpt"]


@pytest.mark.parametrize(
    ("monitor", "is_minimized"),
    [
        ("perplexity", True),
        ("val_ppl", True),
        ("hausdorff_distance", True),
        ("root_mean_square_distance", True),
        ("accuracy", False),
        ("apple_recall", False),
    ],
)
@pytest.mark.parametrize("callback_class", [train.EarlyStopping, train.ReduceLROnPlateau])
def test_auto_mode_infers_the_direction(callback_class, monitor, is_minimized):
    callback = callback_class(monitor)
    callback.on_train_begin(None)
    assert callback.best == (np.inf if is_minimized else -np.inf)


def make_list():
    return BATCHES


def make_shuffled_dataset():
    return ms.dataset.NumpySlicesDataset((X, X), shuffle=True).batch(4)


@pytest.mark.sampled(2)
@pytest.mark.parametrize("make_dataset", [make_list, make_shuffled_dataset])
@pytest.mark.parametrize(
    ("sink_size", "file_name", "initial_epoch"),
    [(-1, "a-1_3", 0), (-1, "a-1_4", 1), (-1, "a-2_1", 1), (3, "a-2_2", 1), (3, "a-2_3", 2)],
)
def test_resumed_run_equals_an_uninterrupted_one(
    tmp_path, make_dataset, sink_size, file_name, initial_epoch
):
    ms.set_context(device_target="GPU")
    options = {"dataset_sink_mode": sink_size > 0, "sink_size": sink_size}
    config = train.CheckpointConfig(keep_checkpoint_max=99)
    reference, resumed = make_model(), make_model()
    reference.train(3, make_dataset(), train.ModelCheckpoint("a", tmp_path, config), **options)
    ms.set_seed(1)
    stored = ms.load_checkpoint(tmp_path / file_name)
    assert ms.load_param_into_net(resumed.train_network, stored) == ([], [])
    callback = train.ModelCheckpoint("b", tmp_path, config)
    resumed.train(3, make_dataset(), callback, initial_epoch=initial_epoch, **options)
    for path in tmp_path.glob("b-*"):
        assert path.read_bytes() == path.with_name(f"a{path.name[1:]}").read_bytes()
    np.testing.assert_array_equal(resumed.predict(X), reference.predict(X))


def test_position_is_ignored_for_a_dataset_of_another_length(tmp_path):
    make_model().train(1, BATCHES, train.ModelCheckpoint("a", tmp_path))
    model = make_model()
    ms.load_checkpoint(tmp_path / "a-1_2", model.train_network)
    model.train(1, BATCHES[:3])
    assert model.train_network.optimizer.global_step == 5


def test_epoch_num_counts_the_epochs_after_initial_epoch():
    records = []

    def record_counters(context):
        run = context.original_args()
        records.append((run.epoch_num, run.cur_epoch_num, run.cur_step_num))

    callback = train.LambdaCallback(on_train_epoch_end=record_counters)
    make_model().train(5, BATCHES, callback, initial_epoch=3)
    assert records == [(2, 4, 4), (2, 5, 8)]


def test_callback_may_offset_the_epoch_number():
    def add_offset(context):
        context.original_args().cur_epoch_num += 10

    history = train.History()
    make_model().train(2, BATCHES, [train.LambdaCallback(add_offset), history])
    assert history.epoch["epoch"] == [11, 12]
