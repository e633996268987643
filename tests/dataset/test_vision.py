"""Image transforms that MindSpore's recorded results cannot cover."""

import io

import numpy as np
import pytest
from PIL import Image

import jaxms.dataset as ds
from jaxms.dataset import vision
from tests.dataset.helpers import read_column

IMAGE = np.random.default_rng(0).integers(256, size=(12, 16, 3), dtype=np.uint8)


@pytest.mark.parametrize("maximum", [1023, 65535])
def test_sixteen_bit_pgm_is_scaled(maximum):
    pixels = np.array([0, maximum // 4 + 1, maximum], ">u2")
    decoded = vision.Decode()(b"P5\n3 1\n%d\n" % maximum + pixels.tobytes())
    assert decoded[0, :, 0].tolist() == [0, 64, 255]


@pytest.mark.parametrize("options", [{}, {"progressive": True}, {"subsampling": 0}])
@pytest.mark.parametrize("mode", ["RGB", "L", "CMYK"])
def test_jpeg_decoders_agree_and_ignore_the_orientation(mode, options):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(IMAGE).convert(mode).save(file := io.BytesIO(), "JPEG", exif=exif, **options)
    np.testing.assert_array_equal(vision.Decode()(file.getvalue()), Image.open(file).convert("RGB"))


def test_several_columns_get_the_same_random_draws():
    for transform in (
        vision.RandomCrop(4),
        vision.RandomResizedCrop(4),
        vision.RandomVerticalFlip(),
    ):
        image, mask = transform(IMAGE, IMAGE[..., 0])
        np.testing.assert_array_equal(image[..., 0], mask)


@pytest.mark.parametrize("dtype", [np.int64, np.bool_, np.float16, np.uint16])
@pytest.mark.parametrize("channel_count", [1, 7])
def test_nearest_resize_keeps_any_dtype_and_channel_count(dtype, channel_count):
    image = np.arange(4 * channel_count).reshape(2, 2, -1).astype(dtype)
    resized = vision.Resize(4, vision.Inter.NEAREST)(image)
    np.testing.assert_array_equal(resized, image.repeat(2, 0).repeat(2, 1), strict=True)


def test_normalize_pad_appends_a_zero_channel():
    result = vision.NormalizePad([1, 2, 3], [2, 4, 8], "float16")(IMAGE)
    expected = np.dstack([(IMAGE - [1, 2, 3]) / [2, 4, 8], np.zeros((12, 16))])
    np.testing.assert_array_equal(result, expected.astype(np.float16), strict=True)


@pytest.mark.parametrize(
    "transform",
    [
        vision.MixUpBatch(),
        vision.CutMixBatch(vision.ImageBatchFormat.NHWC),
        vision.CutMixBatch(vision.ImageBatchFormat.NCHW),
        vision.MixUp(4, 1.0),
        vision.MixUp(4, 1.0, is_single=False),
    ],
)
def test_mixed_labels_are_the_pixel_fractions(transform):
    images = np.arange(4, dtype=np.float32).reshape(4, 1, 1, 1) * np.ones((9, 8, 7), np.float32)
    transform(images[::-1], np.eye(4)[::-1])
    mixed_images, mixed_labels = transform(images, np.eye(4))
    np.testing.assert_allclose(mixed_images.mean((1, 2, 3)), mixed_labels @ np.arange(4), atol=1e-5)
    np.testing.assert_allclose(mixed_labels.sum(1), 1, atol=1e-6)


@pytest.mark.parametrize(
    "transform",
    [
        *map(vision.AutoAugment, vision.AutoAugmentPolicy),
        vision.RandAugment(),
        vision.TrivialAugmentWide(),
        vision.RandomLighting(1.0),
        vision.RandomPerspective(prob=1.0),
        vision.UniformAugment([vision.Invert(), vision.RandomColor(), vision.VerticalFlip()]),
        vision.RandomSelectSubpolicy([[(vision.RandomColor(), 0.9)], [(vision.Invert(), 0.5)]]),
    ],
)
def test_policies_are_varied_and_seeded(transform):
    def augment(worker_count):
        dataset = ds.NumpySlicesDataset(np.stack([IMAGE] * 60)).map(
            transform, None, None, worker_count
        )
        return next(dataset.batch(60).create_tuple_iterator(output_numpy=True))[0]

    images = augment(1)
    assert (images.shape[1:], images.dtype) == (IMAGE.shape, IMAGE.dtype)
    assert len(np.unique(images, axis=0)) > 10
    np.testing.assert_array_equal(augment(3), images)


def test_cropped_boxes_cover_the_same_pixels():
    image = np.zeros((12, 16), np.uint8)
    image[2:7, 3:9] = 1
    for _ in range(20):
        crop, boxes = vision.RandomCropWithBBox(6, 1)(image, np.array([[3, 2, 6, 5]]))
        expected = np.zeros_like(crop)
        for left, top, width, height in boxes.astype(int):
            expected[top : top + height, left : left + width] = 1
        np.testing.assert_array_equal(crop, expected)


def test_image_files_round_trip(tmp_path):
    vision.write_png(tmp_path / "a.png", IMAGE)
    np.testing.assert_array_equal(vision.read_image(tmp_path / "a.png"), IMAGE)
    assert vision.read_image(tmp_path / "a.png", vision.ImageReadMode.GRAYSCALE).shape == (
        12,
        16,
        1,
    )


@pytest.mark.parametrize("options", [{}, {"progressive": True}, {"restart_marker_blocks": 3}])
@pytest.mark.parametrize("mode", ["RGB", "L", "CMYK"])
def test_partial_decoding_gives_the_pixels_of_a_full_decoding(mode, options, capfd):
    Image.fromarray(np.tile(IMAGE, (6, 3, 1))).convert(mode).save(
        file := io.BytesIO(), "JPEG", **options
    )
    content = np.frombuffer(file.getvalue(), np.uint8)
    partial, full = (
        read_column(ds.NumpySlicesDataset(np.stack([content] * 20)).map(steps))
        for steps in (
            vision.RandomCropDecodeResize(30),
            [vision.Decode(), vision.RandomResizedCrop(30)],
        )
    )
    assert partial == full and not capfd.readouterr().err
