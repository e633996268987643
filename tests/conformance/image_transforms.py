"""Image transforms, with arguments that make them deterministic."""

import importlib

import numpy as np

# Absolute tolerances, in uint8 levels. MindSpore uses OpenCV, which computes in
# fixed point, so its rounding differs from NumPy's and Pillow's.
TOLERANCE_BY_TRANSFORM = {
    "Resize((5, 13))": 1,
    "Resize(6, Inter.BICUBIC)": 1,
    "Resize((12, 4), Inter.NEAREST)": 0,
    "Resize(5, Inter.PILCUBIC)": 1,
    "CenterCrop((5, 4))": 0,
    "CenterCrop(11)": 0,
    "Pad((1, 2), (1, 2, 3))": 0,
    "Pad((1, 2, 0, 3), padding_mode=Border.REFLECT)": 0,
    "RandomCrop((10, 11), 1)": 0,
    "RandomResizedCrop(4, (1, 1), (9 / 8, 9 / 8))": 1,
    "RandomHorizontalFlip(1.0)": 0,
    "HorizontalFlip()": 0,
    "RandomVerticalFlip(1.0)": 0,
    "RandomRotation((180, 180))": 0,
    "RandomAffine(0, (2 / 9, 2 / 9, -1 / 8, -1 / 8), fill_value=7)": 0,
    "RandomColorAdjust((1.3, 1.3))": 1,
    "RandomColorAdjust(contrast=(0.6, 0.6))": 1,
    "RandomColorAdjust(saturation=(1.5, 1.5))": 1,
    "RandomColor((0.3, 0.3))": 1,
    "RandomSharpness((1.0, 1.0))": 0,
    "AutoContrast()": 1,
    "Equalize()": 1,
    "Invert()": 0,
    "RandomPosterize((3, 3))": 0,
    "RandomSolarize((100, 100))": 0,
    "GaussianBlur(3)": 1,
    "GaussianBlur((5, 3), 1.2)": 1,
    "Rescale(0.5, -1.0)": 0,
    "Normalize([1.0, 2.0, 3.0], [2.0, 4.0, 8.0])": 0,
    "HWC2CHW()": 0,
    "ToTensor()": 1e-6,
}


def run_transform(ms, code):
    vision = importlib.import_module(f"{ms.__name__}.dataset.vision")
    image = np.random.RandomState(0).randint(20, 230, (8, 9, 3)).astype(np.uint8)
    return {"image": eval(code, vars(vision).copy())(image)}
