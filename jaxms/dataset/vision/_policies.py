"""Augmentation policies: random sequences of operations at discrete magnitudes."""

import enum
import functools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from jaxms.dataset._columns import Operation
from jaxms.dataset._random import make_row_rng
from jaxms.dataset.transforms import Compose, Transform
from jaxms.dataset.vision import _color
from jaxms.dataset.vision._geometric import Affine, Rotate
from jaxms.dataset.vision._images import (
    FillValue,
    ImageLike,
    ImageTransform,
    Inter,
    get_image_size,
    is_drawn,
    to_array,
)
from jaxms.validation import ArgumentValidator


class AutoAugmentPolicy(enum.StrEnum):
    """The data set on which a policy was learned."""

    IMAGENET = "imagenet"
    CIFAR10 = "cifar10"
    SVHN = "svhn"


# The tables of Cubuk et al. (2019). A subpolicy is two steps, each an operation, its
# probability and its magnitude from 0 to 9, which some operations do not use.
_POLICY_TABLES = {
    AutoAugmentPolicy.IMAGENET: """
        Posterize .4 8 Rotate .6 9; Solarize .6 5 AutoContrast .6 0; Equalize .8 0 Equalize .6 0
        Posterize .6 7 Posterize .6 6; Equalize .4 0 Solarize .2 4; Equalize .4 0 Rotate .8 8
        Solarize .6 3 Equalize .6 0; Posterize .8 5 Equalize 1 0; Rotate .2 3 Solarize .6 8
        Equalize .6 0 Posterize .4 6; Rotate .8 8 Color .4 0; Rotate .4 9 Equalize .6 0
        Equalize 0 0 Equalize .8 0; Invert .6 0 Equalize 1 0; Color .6 4 Contrast 1 8
        Rotate .8 8 Color 1 2; Color .8 8 Solarize .8 7; Sharpness .4 7 Invert .6 0
        ShearX .6 5 Equalize 1 0; Color .4 0 Equalize .6 0; Equalize .4 0 Solarize .2 4
        Solarize .6 5 AutoContrast .6 0; Invert .6 0 Equalize 1 0; Color .6 4 Contrast 1 8
        Equalize .8 0 Equalize .6 0
    """,
    AutoAugmentPolicy.CIFAR10: """
        Invert .1 0 Contrast .2 6; Rotate .7 2 TranslateX .3 9; Sharpness .8 1 Sharpness .9 3
        ShearY .5 8 TranslateY .7 9; AutoContrast .5 0 Equalize .9 0; ShearY .2 7 Posterize .3 7
        Color .4 3 Brightness .6 7; Sharpness .3 9 Brightness .7 9; Equalize .6 0 Equalize .5 0
        Contrast .6 7 Sharpness .6 5; Color .7 7 TranslateX .5 8; Equalize .3 0 AutoContrast .4 0
        TranslateY .4 3 Sharpness .2 6; Brightness .9 6 Color .2 8; Solarize .5 2 Invert 0 0
        Equalize .2 0 AutoContrast .6 0; Equalize .2 0 Equalize .6 0; Color .9 9 Equalize .6 0
        AutoContrast .8 0 Solarize .2 8; Brightness .1 3 Color .7 0; Solarize .4 5 AutoContrast .9 0
        TranslateY .9 9 TranslateY .7 9; AutoContrast .9 0 Solarize .8 3; Equalize .8 0 Invert .1 0
        TranslateY .7 9 AutoContrast .9 0
    """,
    AutoAugmentPolicy.SVHN: """
        ShearX .9 4 Invert .2 0; ShearY .9 8 Invert .7 0; Equalize .6 0 Solarize .6 6
        Invert .9 0 Equalize .6 0; Equalize .6 0 Rotate .9 3; ShearX .9 4 AutoContrast .8 0
        ShearY .9 8 Invert .4 0; ShearY .9 5 Solarize .2 6; Invert .9 0 AutoContrast .8 0
        Equalize .6 0 Rotate .9 3; ShearX .9 4 Solarize .3 3; ShearY .8 8 Invert .7 0
        Equalize .9 0 TranslateY .6 6; Invert .9 0 Equalize .6 0; Contrast .3 3 Rotate .8 4
        Invert .8 0 TranslateY 0 2; ShearY .7 6 Solarize .4 8; Invert .6 0 Rotate .8 4
        ShearY .3 7 TranslateX .9 3; ShearX .1 6 Invert .6 0; Solarize .7 2 TranslateY .6 7
        ShearY .8 4 Invert .8 0; ShearX .7 9 TranslateY .8 3; ShearY .8 5 AutoContrast .7 0
        ShearX .7 2 Invert .1 0
    """,
}
_ENHANCEMENTS: dict[str, Callable[[ImageLike, float], ImageLike]] = {
    "Brightness": _color.adjust_brightness,
    "Color": _color.adjust_saturation,
    "Contrast": _color.adjust_contrast,
    "Sharpness": _color.adjust_sharpness,
}
_RANDOM_OPERATION_NAMES = (
    "Identity", "ShearX", "ShearY", "TranslateX", "TranslateY", "Rotate", *_ENHANCEMENTS,
    "Posterize", "Solarize", "AutoContrast", "Equalize",
)  # fmt: skip


@functools.cache
def _parse_subpolicies(policy: AutoAugmentPolicy) -> list[list[tuple[str, float, int]]]:
    words = np.reshape(_POLICY_TABLES[policy].replace(";", " ").split(), (-1, 2, 3)).tolist()
    return [[(name, float(p), int(magnitude)) for name, p, magnitude in steps] for steps in words]


class _Policy(ImageTransform):
    """Applies named operations. The class attributes are the effects at the largest magnitude."""

    interpolation: Inter
    fill_value: FillValue
    _max_shear, _max_degrees, _max_enhancement, _max_dropped_bits = 0.3, 30.0, 0.9, 4

    def _get_max_shift(self, length: int) -> float:
        return 150 / 331 * length

    def _apply_operation(self, image: np.ndarray, name: str, strength: float) -> Any:
        """`strength` is in [0, 1]. An operation that has a direction takes a random one."""
        signed = strength if is_drawn(0.5) else -strength
        options = {"resample": self.interpolation, "fill_value": self.fill_value}
        direction = np.array([name.endswith("X"), name.endswith("Y")])
        if name.startswith("Shear"):
            shear = direction * math.degrees(signed * self._max_shear)
            return Affine(0, (0, 0), 1, shear.tolist(), **options)(image)  # type: ignore[arg-type]
        if name.startswith("Translate"):
            shift = [int(signed * self._get_max_shift(n)) / n for n in get_image_size(image)[::-1]]
            return Affine(0, (direction * shift).tolist(), 1, 0, **options)(image)  # type: ignore[arg-type]
        if name == "Rotate":
            return Rotate(signed * self._max_degrees, **options)(image)  # type: ignore[arg-type]
        if name in _ENHANCEMENTS:
            return _ENHANCEMENTS[name](image, 1 + signed * self._max_enhancement)
        if name == "Posterize":
            return _color.Posterize(8 - round(strength * self._max_dropped_bits))(image)
        if name == "Solarize":
            return _color.Solarize(255 * (1 - strength))(image)
        return image if name == "Identity" else getattr(_color, name)()(image)


@dataclass(eq=False)
class AutoAugment(_Policy):
    """A random subpolicy of a learned policy (Cubuk et al., 2019)."""

    policy: AutoAugmentPolicy = AutoAugmentPolicy.IMAGENET
    interpolation: Inter = Inter.NEAREST
    fill_value: FillValue = 0

    def _transform_image(self, image: ImageLike) -> np.ndarray:
        array = to_array(image)
        for name, probability, magnitude in make_row_rng().choice(_parse_subpolicies(self.policy)):
            if is_drawn(probability):
                array = self._apply_operation(array, name, magnitude / 9)
        return array


@dataclass(eq=False)
class RandAugment(_Policy):
    """`num_ops` random operations at one magnitude (Cubuk et al., 2020)."""

    num_ops: int = 2
    magnitude: int = 9
    num_magnitude_bins: int = 31
    interpolation: Inter = Inter.NEAREST
    fill_value: FillValue = 0

    def __post_init__(self) -> None:
        super().__post_init__()
        validator = ArgumentValidator(self)
        validator.check_int("num_ops", self.num_ops, 0)
        validator.check_int("num_magnitude_bins", self.num_magnitude_bins, 2)
        validator.check_number("magnitude", self.magnitude, f"[0, {self.num_magnitude_bins})")

    def _transform_image(self, image: ImageLike) -> np.ndarray:
        array, strength = to_array(image), self.magnitude / (self.num_magnitude_bins - 1)
        for name in make_row_rng().choices(_RANDOM_OPERATION_NAMES, k=self.num_ops):
            array = self._apply_operation(array, name, strength)
        return array


@dataclass(eq=False)
class TrivialAugmentWide(_Policy):
    """One random operation at a random magnitude (Müller and Hutter, 2021)."""

    num_magnitude_bins: int = 31
    interpolation: Inter = Inter.NEAREST
    fill_value: FillValue = 0
    _max_shear, _max_degrees, _max_enhancement, _max_dropped_bits = 0.99, 135.0, 0.99, 6

    def __post_init__(self) -> None:
        super().__post_init__()
        ArgumentValidator(self).check_int("num_magnitude_bins", self.num_magnitude_bins, 2)

    def _get_max_shift(self, length: int) -> float:
        return 32

    def _transform_image(self, image: ImageLike) -> np.ndarray:
        rng, bin_count = make_row_rng(), self.num_magnitude_bins
        name, strength = (
            rng.choice(_RANDOM_OPERATION_NAMES),
            rng.randrange(bin_count) / (bin_count - 1),
        )
        return self._apply_operation(to_array(image), name, strength)


@dataclass(eq=False)
class RandomSelectSubpolicy(Transform):
    """A random one of the lists in `policy`, whose items are (transform, probability)."""

    policy: Sequence[Sequence[tuple[Operation, float]]]

    def _list_children(self) -> Sequence[Operation]:
        return [transform for subpolicy in self.policy for transform, _ in subpolicy]

    def __call__(self, *values: Any) -> Any:
        subpolicy = make_row_rng().choice(self.policy)
        return Compose([step for step, probability in subpolicy if is_drawn(probability)])(*values)


@dataclass(eq=False)
class UniformAugment(Compose):
    """`num_ops` distinct random transforms, each applied with probability 0.5."""

    num_ops: int = 2

    def __post_init__(self) -> None:
        super().__post_init__()
        ArgumentValidator(self).check_number(
            "num_ops", self.num_ops, f"[1, {len(self.transforms)}]"
        )

    def __call__(self, *values: Any) -> Any:
        chosen = make_row_rng().sample(self.transforms, self.num_ops)
        return Compose([transform for transform in chosen if is_drawn(0.5)])(*values)
