"""The transforms whose defaults differ in 1.x's `py_transforms`."""

from dataclasses import dataclass

from jaxms.dataset.vision import _decoding, _intensity


@dataclass(eq=False)
class Decode(_decoding.Decode):
    """Decode the bytes of an image file to a Pillow image."""

    to_pil: bool = True


@dataclass(eq=False)
class Normalize(_intensity.Normalize):
    """(x − mean)/std by channel, for CHW images."""

    is_hwc: bool = False
