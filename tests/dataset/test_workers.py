"""User-defined sources and transforms on several workers."""

import itertools
import multiprocessing
import os
import random
import signal
import threading
import time

import numpy as np
import pytest

import jaxms as ms
import jaxms.dataset as ds
from tests.dataset.helpers import read_column, read_rows

ROW_COUNT = 12
EXPECTED_PAIRS = [[index, index] for index in range(ROW_COUNT)]


class StatefulPairs:
    def __len__(self):
        return ROW_COUNT

    def __call__(self, index):
        self.current = int(index)
        time.sleep(0.002)
        return self.current, index

    __getitem__ = __call__


def make_stateful_closure():
    buffer = np.zeros((), int)

    def make_pair(index):
        buffer[...] = index
        time.sleep(0.002)
        return buffer, index

    return make_pair


def make_range(count=ROW_COUNT):
    return ds.NumpySlicesDataset({"x": np.arange(count)}, shuffle=False)


def map_in_processes(function, count=ROW_COUNT):
    return make_range(count).map(function, num_parallel_workers=2, python_multiprocessing=True)


@pytest.mark.parametrize("uses_processes", [False, True])
def test_workers_do_not_share_state(uses_processes):
    options = {"num_parallel_workers": 3, "python_multiprocessing": uses_processes}
    source = ds.GeneratorDataset(StatefulPairs(), ["x", "y"], shuffle=False, **options)
    assert read_rows(source) == EXPECTED_PAIRS
    for transform in (StatefulPairs(), make_stateful_closure()):
        mapped = make_range().map(transform, "x", ["x", "y"], **options)
        assert read_column(mapped.batch(2)) == np.arange(ROW_COUNT).reshape(-1, 2).tolist()


def test_stateless_function_runs_on_several_threads():
    def get_thread_id(_):
        time.sleep(0.005)
        return threading.get_ident()

    assert len(set(read_column(make_range().map(get_thread_id, num_parallel_workers=3))[3:])) > 1


def test_processes_do_not_share_a_file_offset(tmp_path):
    (tmp_path / "bytes").write_bytes(bytes(range(ROW_COUNT)))
    with open(tmp_path / "bytes", "rb", buffering=0) as file:

        def read_byte(index):
            file.seek(int(index))
            time.sleep(0.005)
            return file.read(1)[0]

        assert read_column(map_in_processes(read_byte)) == list(range(ROW_COUNT))


def test_processes_repeat_no_random_draw_and_follow_the_seed():
    generator = np.random.default_rng(0)

    def draw(_):
        return np.array([np.random.rand(), random.random(), generator.random()])

    dataset = map_in_processes(draw)
    first, second = read_column(dataset), read_column(dataset)
    assert len(np.unique([first, second])) == 2 * 3 * ROW_COUNT
    assert read_column(map_in_processes(draw)) == first


def test_large_arrays_return_from_processes_unchanged():
    batches = list(map_in_processes(lambda x: np.full(2**13, x)).batch(2))
    actual = np.concatenate([batch.asnumpy() for (batch,) in batches])
    np.testing.assert_array_equal(actual, np.arange(ROW_COUNT)[:, None].repeat(2**13, 1))


@pytest.mark.parametrize(
    ("terminate", "message"),
    [(lambda: os._exit(3), "status 3"), (lambda: os.kill(os.getpid(), signal.SIGKILL), "signal 9")],
)
def test_dead_worker_raises(terminate, message):
    with pytest.raises(RuntimeError, match=message):
        read_rows(map_in_processes(lambda x: terminate() if x == 5 else x))


def test_worker_error_keeps_its_type_and_traceback():
    with pytest.raises(ZeroDivisionError) as error:
        read_rows(map_in_processes(lambda x: 1 // int(x)))
    assert "1 // int(x)" in error.value.__notes__[0]


def test_abandoned_iterator_stops_its_processes():
    next(iter(map_in_processes(lambda x: x, 1000)))
    assert not [p for p in multiprocessing.active_children() if p.name == "jaxms-dataset"]


def test_transform_that_uses_tensors_runs_in_the_main_process(caplog):
    one = ms.Tensor(1)
    assert read_column(map_in_processes(lambda x: (one + int(x)).asnumpy(), 4)) == [1, 2, 3, 4]
    assert "one thread" in caplog.text


@pytest.mark.parametrize(
    "append_step",
    [
        lambda dataset, function: dataset.map(function),
        lambda dataset, function: dataset.map(function, None, None, 2, python_multiprocessing=True),
        lambda dataset, function: dataset.filter(function),
        lambda dataset, function: dataset.batch(1, per_batch_map=lambda x, _: function(x[0])[None]),
    ],
)
def test_stop_iteration_in_user_code_raises(append_step):
    with pytest.raises(RuntimeError, match="StopIteration"):
        read_rows(append_step(make_range(), lambda x: next(iter([] if x == 3 else [x]))))


def test_serial_code_sees_skipped_rows_in_order():
    counter = itertools.count()
    assert read_column(make_range(4).map(lambda _: next(counter)).skip(2)) == [2, 3]


class OneShotIterator:
    def __init__(self, count):
        self._values = iter(range(count))

    def __iter__(self):
        return self

    def __next__(self):
        return next(self._values)


class RestartingIterator(OneShotIterator):
    def __iter__(self):
        self.__init__(5)
        return self


def share_iterator(iterator):
    return lambda: iterator


@pytest.mark.parametrize("inspect", [len, ds.Dataset.output_shapes])
@pytest.mark.parametrize(
    "make_source",
    [
        lambda: iter(range(5)),
        lambda: itertools.islice(itertools.count(), 5),
        lambda: OneShotIterator(5),
        lambda: RestartingIterator(5),
        lambda: share_iterator(iter(range(5))),
    ],
)
def test_inspection_consumes_no_row(make_source, inspect):
    dataset = ds.GeneratorDataset(make_source(), "x")
    inspect(dataset)
    assert read_column(dataset) == list(range(5))


def test_counting_during_an_epoch_does_not_restart_the_source():
    dataset = ds.GeneratorDataset(RestartingIterator(5), "x")
    assert [(int(x), len(dataset)) for (x,) in dataset] == [(x, 5) for x in range(5)]


@pytest.mark.parametrize(("row_count", "shard_count"), [(7, 3), (6, 3), (1, 4), (2, 5)])
def test_generator_shards_are_padded_like_sampler_shards(row_count, shard_count):
    for shard_id in range(shard_count):
        options = {"num_shards": shard_count, "shard_id": shard_id, "shuffle": False}
        dataset = ds.GeneratorDataset(lambda: iter(range(row_count)), "x", **options)
        expected = [i % row_count for i in range(shard_id, row_count + shard_id, shard_count)]
        assert (len(dataset), read_column(dataset)) == (len(expected), expected)


def test_dict_column_has_tensors():
    dataset = ds.GeneratorDataset([{"ids": np.arange(2), "name": "a"}] * 2, "x").batch(2)
    ((batch,),) = dataset
    assert (batch["ids"].dtype, batch["ids"].shape) == (ms.int64, (2, 2))
    assert batch["name"].tolist() == ["a", "a"]
