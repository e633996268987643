"""A ResNet with hard attention to parts (Li et al., 2018; Jaderberg et al., 2015)."""

from collections.abc import Sequence

import numpy as np

from jaxms import nn, ops
from jaxms.core.tensor import Tensor
from jaxms.models._resnet import Block, ResNet


class AttentionResNet(nn.Cell):
    """Maps images [N, 3, H, W] to (global logits, part logits), each [N, num_class].

    A localization head predicts the offsets of `parts` horizontal stripes in the first stage's
    feature map. A spatial transformer crops them, and one shared block encodes each crop for the
    part classifier.
    """

    def __init__(
        self, num_class: int, parts: int = 4, depths: Sequence[int] = (2, 2, 2), width: int = 32
    ) -> None:
        super().__init__()
        self.parts, self.first_stage_depth = parts, depths[0]
        self.backbone = ResNet(depths, num_class, width=width, small_images=True)
        centers = np.stack([np.zeros(parts), (2 * np.arange(parts) + 1) / parts - 1], 1)
        self.locate = nn.Dense(
            width, 2 * parts, "zeros", np.arctanh(centers).ravel(), activation="tanh"
        )
        self.part_block = Block(width, 2 * width)
        self.part_head = nn.Dense(2 * width * parts, num_class)

    def _crop_parts(self, features: Tensor) -> Tensor:
        batch_size, channels, height, width = features.shape
        offsets = self.locate(features.mean((2, 3))).reshape(batch_size * self.parts, 2, 1)
        scale = Tensor([[1, 0], [0, 1 / self.parts]]).broadcast_to((len(offsets), 2, 2))
        crop_shape = (len(offsets), channels, max(height // self.parts, 1), width)
        grid = ops.affine_grid(ops.concat((scale, offsets), 2), crop_shape)
        return ops.grid_sample(features.repeat_interleave(self.parts, 0), grid)

    def construct(self, x: Tensor) -> tuple[Tensor, Tensor]:
        feature_maps = [self.backbone.stem(x)]
        for block in self.backbone.blocks:
            feature_maps.append(block(feature_maps[-1]))
        global_logits = self.backbone.head(feature_maps[-1].mean((2, 3)))
        part_features = self.part_block(
            self._crop_parts(feature_maps[self.first_stage_depth])
        ).mean((2, 3))
        return global_logits, self.part_head(part_features.reshape(len(x), -1))
