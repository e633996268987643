"""Seeds, samplers, subsets and the position of an iterator."""

import collections
import itertools

import numpy as np
import pytest

import jaxms.dataset as ds
from jaxms.dataset import config, vision
from tests.dataset.helpers import read_column, read_rows

IMAGES = np.arange(10 * 36).reshape(10, 6, 6)


@pytest.fixture
def unseeded(monkeypatch):
    monkeypatch.setattr(config, "get_seed", lambda default: default)


def make_augmented(**options):
    source = ds.NumpySlicesDataset({"image": IMAGES, "label": np.arange(10)}, **options)
    return source.map(vision.RandomCrop(1), "image")


def test_unseeded_datasets_are_independent(unseeded):
    first, second = (ds.NumpySlicesDataset({name: np.arange(40)}) for name in "ab")
    assert read_column(first) != read_column(second)
    assert any(a != b for a, b in read_rows(first.zip(second)))


def test_seeded_datasets_stay_aligned_in_a_zip():
    first, second = (ds.NumpySlicesDataset({name: np.arange(40)}) for name in "ab")
    assert all(a == b for a, b in read_rows(first.zip(second)))


def test_unseeded_shards_are_disjoint(unseeded):
    shards = [make_augmented(num_shards=2, shard_id=index) for index in range(2)]
    assert sorted(label for shard in shards for label in read_column(shard, 1)) == list(range(10))


@pytest.mark.parametrize(
    "append_step", [lambda x: x, lambda x: x.filter(lambda *_: True).shuffle(4)]
)
def test_split_stays_disjoint_and_augments_each_epoch(append_step, unseeded):
    train, test = append_step(make_augmented()).split([8, 2])
    epochs = [read_rows(train) for _ in range(3)]
    expected_labels = set(range(10)) - set(read_column(test, 1))
    assert all({label for _, label in rows} == expected_labels for rows in epochs)
    assert sorted(epochs[0]) != sorted(epochs[1])


def test_split_loads_only_the_rows_of_the_subset():
    loaded = []
    dataset = ds.GeneratorDataset(range(50), "x").map(lambda x: loaded.append(int(x)) or x)
    assert read_column(dataset.split([0.9, 0.1])[1]) == loaded and len(loaded) == 5


class CountingSampler(ds.Sampler):
    epoch = 0

    def __iter__(self):
        self.epoch += 1
        return iter(np.random.default_rng(self.epoch).permutation(self.dataset_size))


@pytest.mark.parametrize(
    "make_dataset",
    [
        lambda: make_augmented().batch(3),
        lambda: make_augmented(sampler=CountingSampler()).batch(3),
        lambda: make_augmented().filter(lambda y: y > 1, "label").shuffle(3).repeat(2).batch(5),
        lambda: (make_augmented() + make_augmented()).split([12, 8])[0].batch(3),
    ],
)
@pytest.mark.parametrize("step_count", [4, 6])
def test_position_resumes_exactly(make_dataset, step_count, unseeded):
    def iter_steps(dataset):
        while True:
            for row in dataset.create_tuple_iterator(output_numpy=True):
                yield [value.tolist() for value in row]

    original, resumed = make_dataset(), make_dataset()
    assert len(original) == 4
    steps = iter_steps(original)
    collections.deque(itertools.islice(steps, step_count))
    resumed.set_position(original.get_position())
    assert list(itertools.islice(iter_steps(resumed), 7)) == list(itertools.islice(steps, 7))


def test_resuming_does_not_load_the_skipped_rows():
    loaded = []
    dataset = ds.GeneratorDataset(range(9), "x", shuffle=False).map(
        lambda x: loaded.append(int(x)) or x
    )
    dataset.set_init_step(16)
    assert read_column(dataset) == loaded == [7, 8]


def test_take_of_an_infinite_dataset():
    dataset = ds.GeneratorDataset(range(4), "x", shuffle=False).repeat().take(6)
    assert (len(dataset), read_column(dataset)) == (6, [0, 1, 2, 3, 0, 1])


def test_random_samplers_select_the_requested_rows():
    def sample(sampler):
        return read_column(ds.NumpySlicesDataset(np.arange(400), sampler=sampler))

    subset = sample(ds.SubsetRandomSampler(range(5, 25)))
    assert subset != sorted(subset) == list(range(5, 25))
    assert sorted(sample(ds.WeightedRandomSampler([1, 0, 2], replacement=False))) == [0, 2]
    assert np.mean(sample(ds.WeightedRandomSampler([1, 3]))) == pytest.approx(0.75, abs=0.07)
