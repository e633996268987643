"""Reading, decoding and encoding image files."""

import enum
import io
import os
import pathlib
import re
import struct
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import cv2
import numpy as np
from PIL import Image

from jaxms.dataset.transforms import Transform
from jaxms.dataset.vision._images import ImageLike, Region, to_array, to_pillow
from jaxms.formats.files import replace_atomically
from jaxms.typing import PathLike
from jaxms.validation import ArgumentValidator

# Pillow runs external programs for some other formats, such as EPS.
_FORMATS = ("JPEG", "PNG", "BMP", "GIF", "PPM", "TIFF", "WEBP", "JPEG2000")
_SIGNATURES = re.compile(
    rb"\xff\xd8\xff|\x89PNG|BM.{4}\0{4}|GIF8[79]a|P[1-6]\s|II\*\0|MM\0\*|RIFF.{4}WEBP|\0{3}\x0cjP",
    re.DOTALL,
)
_JPEG_START, _JPEG_END, _JPEG_FRAME_MARKERS = b"\xff\xd8", b"\xff\xd9", (0xC0, 0xC1, 0xC2)
_JPEG_RESTART_INTERVAL, _JPEG_SCAN_START = b"\xff\xdd", b"\xff\xda"
_MAX_OPENCV_PIXELS = 2**26
# Chroma upsampling reads the rows below a pixel.
_CONTEXT_ROW_COUNT = 4


class EncodedImage(np.ndarray):
    """The bytes of an image file, with its origin for error messages."""

    origin = "an image"

    @classmethod
    def from_array(cls, content: np.ndarray, origin: str) -> Self:
        result = content.view(cls)
        result.origin = origin
        return result

    @classmethod
    def read_file(cls, path: str, decrypt: Callable[[str], bytes] | None = None) -> Self:
        content = (
            read_file(path)
            if decrypt is None
            else np.frombuffer(bytearray(decrypt(path)), np.uint8)
        )
        return cls.from_array(content, path)


def is_image_file(path: str) -> bool:
    """Return whether the file starts with the signature of an image format."""
    if not os.path.isfile(path):
        return False
    with open(path, "rb") as file:
        return _SIGNATURES.match(file.read(16)) is not None


def _to_bytes(content: np.ndarray | bytes) -> bytes:
    return content if isinstance(content, bytes) else np.asarray(content).tobytes()


class _JpegFrame(NamedTuple):
    offset: int
    height: int
    width: int
    channel_count: int


def _find_jpeg_frame(content: bytes) -> _JpegFrame | None:
    """Return the frame header if `content` is a complete gray or RGB JPEG file of moderate size."""
    offset = 2 if content.startswith(_JPEG_START) and content.endswith(_JPEG_END) else len(content)
    while len(segment := content[offset : offset + 10]) == 10 and segment[0] == 0xFF:
        if segment[1] in _JPEG_FRAME_MARKERS:
            frame = _JpegFrame(offset, *struct.unpack(">HHB", segment[5:]))
            is_moderate = 0 < frame.height * frame.width <= _MAX_OPENCV_PIXELS
            return frame if is_moderate and frame.channel_count in (1, 3) else None
        offset += 2 + int.from_bytes(segment[2:4])
    return None


def _open_image(content: np.ndarray | bytes) -> Image.Image:
    """Decode to 8 bits. Pillow rejects an image of more than 179 million pixels."""
    try:
        image: Image.Image = Image.open(io.BytesIO(_to_bytes(content)), formats=_FORMATS)
        image.load()
    except (OSError, SyntaxError, ValueError, Image.DecompressionBombError) as error:
        cause = "unknown image format" if isinstance(error, Image.UnidentifiedImageError) else error
        raise RuntimeError(
            f"Cannot decode {getattr(content, 'origin', 'an image')}: {cause}."
        ) from None
    if image.mode.startswith("I"):  # 16 bits, which `convert` would clip at 255
        return Image.fromarray((np.asarray(image) >> 8).clip(0, 255).astype(np.uint8))
    return image.convert("RGBA") if "transparency" in image.info else image


def _decode_jpeg(content: bytes) -> np.ndarray | None:
    flags = cv2.IMREAD_COLOR_RGB | cv2.IMREAD_IGNORE_ORIENTATION
    return cv2.imdecode(np.frombuffer(content, np.uint8), flags)


def decode_image(content: np.ndarray | bytes) -> np.ndarray:
    """Return RGB pixels. OpenCV is faster for JPEG; Pillow reports the cause of a failure."""
    pixels = _decode_jpeg(raw) if _find_jpeg_frame(raw := _to_bytes(content)) else None
    return np.array(_open_image(content).convert("RGB")) if pixels is None else pixels


def decode_region(
    content: np.ndarray | bytes, select_region: Callable[[Sequence[int]], Region]
) -> np.ndarray:
    """Return the RGB pixels of the region that `select_region` returns for (height, width).

    The rows of a baseline JPEG file below the region are not decoded: its header gets a smaller
    height. Zeros replace the end marker, at which libjpeg would warn about the unused data.
    """
    frame = _find_jpeg_frame(raw := _to_bytes(content))
    if (
        frame is None
        or raw[frame.offset + 1] != _JPEG_FRAME_MARKERS[0]
        or _JPEG_RESTART_INTERVAL in raw[: raw.find(_JPEG_SCAN_START, frame.offset)]
    ):
        pixels = decode_image(content)
        top, left, height, width = select_region(pixels.shape[:2])
    else:
        top, left, height, width = select_region((frame.height, frame.width))
        row_count = min(top + height + _CONTEXT_ROW_COUNT, frame.height)
        parts = [
            raw[: frame.offset + 5],
            row_count.to_bytes(2),
            raw[frame.offset + 7 : -2],
            bytes(64),
        ]
        upper_pixels = _decode_jpeg(b"".join(parts))
        pixels = decode_image(content) if upper_pixels is None else upper_pixels
    return pixels[top : top + height, left : left + width]


@dataclass(eq=False)
class Decode(Transform):
    """Decode the bytes of an image file to RGB pixels."""

    to_pil: bool = False

    def __call__(self, img: np.ndarray | bytes) -> ImageLike:
        return _open_image(img).convert("RGB") if self.to_pil else decode_image(img)


class ImageReadMode(enum.IntEnum):
    """The channels that `read_image` returns."""

    UNCHANGED = 0
    GRAYSCALE = 1
    COLOR = 2


def read_file(filename: PathLike) -> np.ndarray:
    """Return the bytes of a file as uint8."""
    with open(filename, "rb", buffering=0) as file:
        return np.frombuffer(bytearray(file.readall()), np.uint8)


def read_image(filename: PathLike, mode: ImageReadMode = ImageReadMode.UNCHANGED) -> np.ndarray:
    """Return the HWC pixels of an image file."""
    image = _open_image(EncodedImage.read_file(os.fspath(filename)))
    stored_mode = image.mode if image.mode in ("L", "RGBA") else "RGB"
    return np.atleast_3d(np.array(image.convert((stored_mode, "L", "RGB")[mode])))


def _encode_image(image: ImageLike, file_format: str, **options: int) -> np.ndarray:
    if to_array(image).dtype != np.uint8:
        raise RuntimeError(f"An image to encode must be uint8, but got {to_array(image).dtype}.")
    to_pillow(image).save(content := io.BytesIO(), file_format, **options)
    return np.array(content.getbuffer())


def encode_jpeg(image: ImageLike, quality: int = 75) -> np.ndarray:
    """Return the bytes of a JPEG file as uint8."""
    ArgumentValidator("encode_jpeg").check_number("quality", quality, "[1, 100]")
    return _encode_image(image, "JPEG", quality=quality)


def encode_png(image: ImageLike, compression_level: int = 6) -> np.ndarray:
    """Return the bytes of a PNG file as uint8."""
    ArgumentValidator("encode_png").check_number("compression_level", compression_level, "[0, 9]")
    return _encode_image(image, "PNG", compress_level=compression_level)


def write_file(filename: PathLike, data: np.ndarray) -> None:
    """Write the bytes of a uint8 vector."""
    with replace_atomically(pathlib.Path(filename)) as path:
        path.write_bytes(data.tobytes())


def write_jpeg(filename: PathLike, image: ImageLike, quality: int = 75) -> None:
    """Write a JPEG file."""
    write_file(filename, encode_jpeg(image, quality))


def write_png(filename: PathLike, image: ImageLike, compression_level: int = 6) -> None:
    """Write a PNG file."""
    write_file(filename, encode_png(image, compression_level))
