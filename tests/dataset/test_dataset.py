"""Input pipelines. MindSpore's recorded results are in the conformance suite."""

import gzip
import pathlib
import threading
import time

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import jaxms as ms
import jaxms.dataset as ds
from jaxms.dataset import transforms, vision
from tests.dataset.helpers import read_column
from tests.helpers import encode_idx, run_python


@given(st.integers(1, 30), st.integers(1, 5), st.integers(1, 8))
def test_shards_have_equal_sizes_and_cover_all_rows(size, shard_count, batch_size):
    shards = [
        ds.NumpySlicesDataset(np.arange(size), num_shards=shard_count, shard_id=rank).batch(
            batch_size
        )
        for rank in range(shard_count)
    ]
    for _ in range(2):
        batches_by_shard = [read_column(shard) for shard in shards]
        assert {len(batches) for batches in batches_by_shard} == {len(shards[0])}
        rows = [row for batches in batches_by_shard for batch in batches for row in batch]
        assert set(rows) == set(range(size)) and len(rows) == -(-size // shard_count) * shard_count


@pytest.mark.parametrize(
    "make_dataset",
    [
        lambda: ds.NumpySlicesDataset(np.arange(20)),
        lambda: ds.NumpySlicesDataset(np.arange(20), shuffle=False).shuffle(4),
        lambda: ds.GeneratorDataset((i for i in range(20)), "n").shuffle(8),
        lambda: ds.GeneratorDataset(range(20), "n", num_parallel_workers=3),
    ],
)
def test_each_epoch_is_reshuffled_reproducibly(make_dataset):
    dataset = make_dataset()
    iterator = dataset.create_dict_iterator(2, output_numpy=True)
    first, second = ([int(*row.values()) for row in iterator] for _ in range(2))
    assert sorted(first) == sorted(second) == list(range(len(dataset))) and first != second
    assert read_column(make_dataset()) == first


def test_random_transforms_do_not_depend_on_the_number_of_threads():
    images = np.random.randint(256, size=(12, 9, 9, 3), dtype=np.uint8)
    steps = [
        vision.RandomResizedCrop(8),
        transforms.RandomChoice(
            [vision.RandomRotation(30), vision.RandomAffine(9, (0, 0.1), (0.9, 1.1), 5)]
        ),
        transforms.RandomApply(
            [vision.RandomColorAdjust(0.4, 0.4, 0.4, 0.1), vision.RandomGrayscale(0.5)]
        ),
        transforms.Compose(
            [vision.ToPIL(), vision.RandomCrop(6), vision.RandomHorizontalFlip(), vision.CutOut(2)]
        ),
        vision.ToTensor(),
        vision.RandomErasing(value="random"),
    ]
    serial, parallel = (
        ds.NumpySlicesDataset(images).map(steps, num_parallel_workers=n).batch(2) for n in (1, 4)
    )
    first = read_column(serial)
    assert read_column(parallel) == first != read_column(serial)


def test_background_random_draws_do_not_prevent_compilation():
    def add_noise(x):
        time.sleep(0.005)
        return np.float32(x + np.random.rand())

    @ms.jit
    def step(x):
        time.sleep(0.03)
        return x + 1

    dataset = ds.GeneratorDataset(range(60), "x").map(add_noise)
    sizes = [step(x.broadcast_to((1 + i // 2 % 3,))).size for i, (x,) in enumerate(dataset)]
    assert len(sizes) == 60


def test_errors_propagate_and_threads_exit_with_their_iterator():
    next(iter(ds.GeneratorDataset(range(10**4), "n").repeat()))
    with pytest.raises(ZeroDivisionError):
        read_column(ds.GeneratorDataset(range(5), "n").map(lambda n: 1 / int(n)))
    with pytest.raises(RuntimeError, match=r"'n' cannot be batched.*\(1,\), \(2,\)"):
        read_column(ds.GeneratorDataset([np.ones(1), np.ones(2)], "n").batch(2))
    with pytest.raises(RuntimeError, match=r"columns \['n'\], not all of \['image'\]"):
        read_column(ds.GeneratorDataset(range(5), "n").map(abs, "image"))
    for thread in threading.enumerate():
        if thread.name.startswith("jaxms-dataset"):
            thread.join(5)
            assert not thread.is_alive()


def test_split_returns_disjoint_subsets():
    subsets = ds.NumpySlicesDataset(np.arange(10)).split([0.7, 0.3])
    for _ in range(2):
        first, second = map(read_column, subsets)
        assert len(first) == 7 and sorted(first + second) == list(range(10))


class PairSource:
    def __len__(self):
        return 5

    def __getitem__(self, index):
        return np.array(index), np.array([index, index])


# The expected values in the next three tests are MindSpore 2.10's.
@pytest.mark.parametrize(
    ("offset", "expected"),
    [
        (-1, [[0, 3], [1, 4], [2, 0]]),
        (0, [[0, 3], [1, 4], [2]]),
        (1, [[2], [0, 3], [1, 4]]),
        (3, [[0, 3], [1, 4], [2]]),
    ],
)
def test_distributed_sampler_offset_rotates_unpadded_shards(offset, expected):
    samplers = [ds.DistributedSampler(3, shard_id, False, None, offset) for shard_id in range(3)]
    shards = [ds.GeneratorDataset(PairSource(), ["a", "b"], sampler=s) for s in samplers]
    assert list(map(read_column, shards)) == expected


@pytest.mark.parametrize("worker_count", [1, 2])
def test_batch_sampler_stacks_or_collates_the_columns(worker_count):
    def make_dataset(**options):
        options |= {"batch_sampler": [[0, 1], [4, 3, 2]], "num_parallel_workers": worker_count}
        return ds.GeneratorDataset(PairSource(), ["a", "b"], **options)

    assert len(make_dataset()) == 2
    assert read_column(make_dataset(), 1) == [[[0, 0], [1, 1]], [[4, 4], [3, 3], [2, 2]]]
    collated = make_dataset(collate_fn=lambda a, b: (np.array(sum(a)), np.concatenate(b)))
    assert read_column(collated) == [1, 9]
    assert read_column(collated, 1) == [[0, 0, 1, 1], [4, 4, 3, 3, 2, 2]]


def test_output_shapes_estimate_marks_varying_sizes():
    dataset = ds.GeneratorDataset([np.ones((1, 3)), np.ones((2, 3))], "x", shuffle=False)
    assert (dataset.output_shapes(), dataset.output_shapes(True)) == ([[1, 3]], [[None, 3]])


def test_map_takes_the_worker_count_by_position_and_column_order_by_keyword():
    dataset = ds.GeneratorDataset(PairSource(), ["a", "b"], shuffle=False)
    mapped = dataset.map(lambda a: -a, "a", "c", 2, column_order=["b", "c"])
    assert (mapped.get_col_names(), read_column(mapped, 1)) == (["b", "c"], [0, -1, -2, -3, -4])


@pytest.mark.parametrize(
    ("call", "error", "name"),
    [
        (lambda: ds.RandomSampler(shuffle=ds.Shuffle.FALSE), TypeError, "shuffle"),
        (lambda: ds.NumpySlicesDataset([1], shuffle=ds.Shuffle.FALSE), TypeError, "shuffle"),
        (
            lambda: ds.NumpySlicesDataset([1]).map(abs, callbacks=[1]),
            NotImplementedError,
            "callbacks",
        ),
        (lambda: ds.DistributedSampler(2, 0, offset=3), ValueError, "offset"),
        (lambda: ds.GeneratorDataset([1], "x", collate_fn=abs), ValueError, "collate_fn"),
        (
            lambda: ds.GeneratorDataset(iter([1]), "x", batch_sampler=[]),
            ValueError,
            "batch_sampler",
        ),
        (
            lambda: ds.GeneratorDataset([1], "x", shuffle=True, batch_sampler=[]),
            ValueError,
            "shuffle",
        ),
    ],
)
def test_invalid_or_unsupported_argument_is_named(call, error, name):
    with pytest.raises(error, match=f"'{name}'"):
        call()


def test_importing_loads_no_optional_dependency():
    code = (
        "import sys, jaxms.dataset, jaxms.train\n"
        "print({'google_crc32c', 'tensorboardX'} & {*sys.modules})"
    )
    assert run_python("-c", code).stdout == "set()\n"


def test_mnist_and_cifar_files(tmp_path):
    images = np.random.randint(256, size=(3, 3, 32, 32), dtype=np.uint8)
    (tmp_path / "train-images-idx3-ubyte.gz").write_bytes(gzip.compress(encode_idx(images[:, 0])))
    (tmp_path / "train-labels-idx1-ubyte").write_bytes(encode_idx(np.uint8([4, 5, 6])))
    mnist = ds.MnistDataset(tmp_path, shuffle=False)
    assert (read_column(mnist), read_column(mnist, 1)) == (
        images[:, 0, ..., None].tolist(),
        [4, 5, 6],
    )
    assert mnist.output_types() == [np.uint8, np.uint32]
    with pytest.raises(RuntimeError, match="t10k-images"):
        ds.FashionMnistDataset(tmp_path, "test")

    (tmp_path / "train.bin").write_bytes(
        np.c_[np.uint8([[1, 7], [2, 8], [3, 9]]), images.reshape(3, -1)].tobytes()
    )
    cifar = ds.Cifar100Dataset(tmp_path, "train", shuffle=False)
    assert (read_column(cifar), read_column(cifar, 2)) == (
        images.transpose(0, 2, 3, 1).tolist(),
        [7, 8, 9],
    )
    with pytest.raises(RuntimeError, match=r"train\.bin.*record size"):
        ds.Cifar10Dataset(tmp_path)


@pytest.fixture
def image_directory(tmp_path):
    grayscale = Image.new("L", (5, 4), 100)
    for name, image in {
        "cat/A.JPG": grayscale,
        "cat/b.png": grayscale.convert("RGBA"),
        "cat/more/c.Jpeg": grayscale.convert("CMYK"),
        "dog/d.gif": grayscale.convert("P"),
        "dog/e.PNG": Image.fromarray(np.full((4, 5), 100 * 257, np.uint16)),
        ".ipynb_checkpoints/f.png": grayscale,
    }.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        image.save(tmp_path / name)
    for name in ("README.txt", "cat/Thumbs.db", "cat/._A.JPG", "dog/.DS_Store"):
        (tmp_path / name).write_text("not an image")
    return tmp_path


def test_image_folder_reads_mixed_formats_and_skips_other_files(image_directory):
    dataset = ds.ImageFolderDataset(image_directory, shuffle=False, decode=True)
    np.testing.assert_allclose(read_column(dataset), np.full((5, 4, 5, 3), 100), atol=1)
    assert read_column(dataset, 1) == [0, 0, 0, 1, 1]
    assert dataset.batch(2).get_class_indexing() == {"cat": 0, "dog": 1}
    assert read_column(ds.ImageFolderDataset(image_directory, class_indexing={"dog": 7}), 1) == [
        7,
        7,
    ]


def test_image_folder_decrypts_each_file(tmp_path):
    path = tmp_path / "cat" / "a.png"
    path.parent.mkdir()
    Image.new("RGB", (1, 1), (1, 2, 3)).save(path)
    path.write_bytes(path.read_bytes()[::-1])
    dataset = ds.ImageFolderDataset(
        tmp_path, decode=True, decrypt=lambda name: pathlib.Path(name).read_bytes()[::-1]
    )
    assert read_column(dataset) == [[[[1, 2, 3]]]]


@pytest.mark.parametrize("decode", [vision.Decode(), vision.RandomCropDecodeResize(4)])
@pytest.mark.parametrize("kept_fraction", [0, 0.5])
def test_corrupt_image_is_named(image_directory, decode, kept_fraction):
    path = image_directory / "dog" / "corrupt.jpg"
    Image.effect_noise((64, 64), 50).save(path)
    path.write_bytes(path.read_bytes()[: int(path.stat().st_size * kept_fraction)])
    with pytest.raises(RuntimeError, match=r"corrupt\.jpg"):
        read_column(ds.ImageFolderDataset(image_directory).map(decode, "image"))


def test_py_transforms_operate_on_pillow_images(image_directory):
    py_transforms = vision.py_transforms
    steps = [
        py_transforms.Decode(),
        py_transforms.Resize(2),
        py_transforms.Grayscale(3),
        py_transforms.ToTensor(),
        py_transforms.Normalize([0.2] * 3, [0.5] * 3),
    ]
    images = read_column(
        ds.ImageFolderDataset(image_directory).map(transforms.py_transforms.Compose(steps))
    )
    np.testing.assert_allclose(images, np.full((5, 3, 2, 2), (100 / 255 - 0.2) / 0.5), atol=0.01)


def test_image_folder_reads_images_with_any_suffix_and_warns_about_other_files(tmp_path, caplog):
    (tmp_path / "cat").mkdir()
    for name in ("a.jpe", "b", "c.png.1"):
        Image.new("RGB", (1, 1)).save(tmp_path / "cat" / name, "PNG")
    (tmp_path / "cat" / "notes.txt").write_text("not an image")
    assert len(read_column(ds.ImageFolderDataset(tmp_path, decode=True))) == 3
    assert "notes.txt" in caplog.text
