"""Transforms for images: HWC arrays, or Pillow images after `ToPIL` or `Decode(to_pil=True)`."""

from jaxms.dataset.vision._color import (
    AutoContrast,
    Equalize,
    GaussianBlur,
    Grayscale,
    Invert,
    RandomColor,
    RandomColorAdjust,
    RandomGrayscale,
    RandomPosterize,
    RandomSharpness,
    RandomSolarize,
)
from jaxms.dataset.vision._cropping import (
    CenterCrop,
    Pad,
    RandomCrop,
    RandomCropDecodeResize,
    RandomResizedCrop,
    Resize,
)
from jaxms.dataset.vision._decoding import Decode
from jaxms.dataset.vision._geometric import (
    HorizontalFlip,
    RandomAffine,
    RandomHorizontalFlip,
    RandomRotation,
    RandomVerticalFlip,
)
from jaxms.dataset.vision._images import Border, Inter
from jaxms.dataset.vision._intensity import (
    HWC2CHW,
    CutOut,
    Normalize,
    RandomErasing,
    Rescale,
    ToPIL,
    ToTensor,
)
