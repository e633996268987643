"""Layers that compare each pair of NCHW images. `max_val` is the range of the pixel values."""

import math
from collections.abc import Sequence

import numpy as np

from jaxms import ops
from jaxms.core.cell import Cell
from jaxms.core.tensor import Tensor
from jaxms.nn._layers.containers import CellList
from jaxms.nn._layers.convolution import Conv2d
from jaxms.ops._ranks import check_rank
from jaxms.validation import ArgumentValidator


class _ImageComparisonBase(Cell):
    def __init__(self, max_val: float = 1.0) -> None:
        super().__init__()
        self.max_val = ArgumentValidator(self).check_number("max_val", max_val, "(0, inf)")

    def _convert_images(self, img1: Tensor, img2: Tensor) -> tuple[Tensor, Tensor]:
        check_rank(self, "img1", img1, 4)
        ArgumentValidator(self).check_equal("img2.shape", img2.shape, img1.shape)
        return img1.float(), img2.float()


class PSNR(_ImageComparisonBase):
    """The peak signal-to-noise ratio in decibels."""

    def construct(self, img1: Tensor, img2: Tensor) -> Tensor:
        x, y = self._convert_images(img1, img2)
        return ops.log(self.max_val**2 / (x - y).square().mean((1, 2, 3))) * (10 / math.log(10))


class _StructuralSimilarityBase(_ImageComparisonBase):
    def __init__(
        self, max_val: float, filter_size: int, filter_sigma: float, k1: float, k2: float
    ) -> None:
        super().__init__(max_val)
        validator = ArgumentValidator(self)
        self.filter_size = validator.check_int("filter_size", filter_size, 1)
        self.filter_sigma = validator.check_number("filter_sigma", filter_sigma, "(0, inf)")
        self.k1, self.k2 = validator.check_number("k1", k1), validator.check_number("k2", k2)

    def _make_gaussian_filter(self) -> Conv2d:
        distances = np.arange(self.filter_size) - self.filter_size // 2
        gaussian = np.exp(-0.5 * np.square(distances / self.filter_sigma))
        window = (np.outer(gaussian, gaussian) / gaussian.sum() ** 2)[None, None]
        layer = Conv2d(1, 1, self.filter_size, pad_mode="valid", weight_init=window)
        layer.weight.requires_grad = False
        return layer

    def _compare_channels(self, blur: Cell, img1: Tensor, img2: Tensor) -> list[Tensor]:
        """Return the similarity, and its factor for contrast and structure, both [N, C]."""
        x, y = (image.reshape(-1, 1, *image.shape[2:]) for image in (img1, img2))
        c1, c2 = ((k * self.max_val) ** 2 for k in (self.k1, self.k2))
        mean_x, mean_y = blur(x), blur(y)
        product, squares = 2 * mean_x * mean_y, mean_x**2 + mean_y**2
        structure = (2 * blur(x * y) - product + c2) / (blur(x * x + y * y) - squares + c2)
        maps = ((product + c1) / (squares + c1) * structure, structure)
        return [values.reshape(*img1.shape[:2], -1).mean(2) for values in maps]


class SSIM(_StructuralSimilarityBase):
    """The structural similarity (Wang et al., 2004)."""

    def __init__(
        self,
        max_val: float = 1.0,
        filter_size: int = 11,
        filter_sigma: float = 1.5,
        k1: float = 0.01,
        k2: float = 0.03,
    ) -> None:
        super().__init__(max_val, filter_size, filter_sigma, k1, k2)
        self.conv = self._make_gaussian_filter()

    def construct(self, img1: Tensor, img2: Tensor) -> Tensor:
        return self._compare_channels(self.conv, *self._convert_images(img1, img2))[0].mean(1)


class MSSSIM(_StructuralSimilarityBase):
    """The structural similarity at one scale for each of `power_factors` (Wang et al., 2003)."""

    def __init__(
        self,
        max_val: float = 1.0,
        power_factors: Sequence[float] = (0.0448, 0.2856, 0.3001, 0.2363, 0.1333),
        filter_size: int = 11,
        filter_sigma: float = 1.5,
        k1: float = 0.01,
        k2: float = 0.03,
    ) -> None:
        super().__init__(max_val, filter_size, filter_sigma, k1, k2)
        self.power_factors = tuple(power_factors)
        self.multi_convs_list = CellList([self._make_gaussian_filter() for _ in power_factors])

    def construct(self, img1: Tensor, img2: Tensor) -> Tensor:
        (x, y), factors = self._convert_images(img1, img2), []
        for level, exponent in enumerate(self.power_factors):
            if level:
                x, y = ops.avg_pool2d(x, 2, 2), ops.avg_pool2d(y, 2, 2)
            similarity, structure = self._compare_channels(self.multi_convs_list[level], x, y)
            is_last = level == len(self.power_factors) - 1
            factors.append(ops.relu(similarity if is_last else structure) ** exponent)
        return ops.stack(factors).prod(0).mean(1)
