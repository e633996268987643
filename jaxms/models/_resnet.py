"""Residual networks (He et al., 2016)."""

from collections.abc import Sequence

from jaxms import nn
from jaxms.core.tensor import Tensor
from jaxms.core.variables.initializers import HeNormal


def _make_conv_norm(
    in_channels: int, out_channels: int, kernel_size: int, stride: int = 1
) -> list[nn.Cell]:
    weight_init = HeNormal(mode="fan_out", nonlinearity="relu")
    convolution = nn.Conv2d(
        in_channels,
        out_channels,
        kernel_size,
        stride,
        "pad",
        kernel_size // 2,
        weight_init=weight_init,
    )
    return [convolution, nn.BatchNorm2d(out_channels)]


class Block(nn.Cell):
    """Two 3×3 convolutions or, if `bottleneck`, 1×1, 3×3 and 1×1 with 4·`width` output channels."""

    def __init__(
        self, in_channels: int, width: int, stride: int = 1, bottleneck: bool = False
    ) -> None:
        super().__init__()
        self.out_channels = 4 * width if bottleneck else width
        if bottleneck:
            conv_specs = [
                (in_channels, width, 1, 1),
                (width, width, 3, stride),
                (width, self.out_channels, 1, 1),
            ]
        else:
            conv_specs = [(in_channels, width, 3, stride), (width, width, 3, 1)]
        layers = [layer for spec in conv_specs for layer in (*_make_conv_norm(*spec), nn.ReLU())]
        self.branch, self.relu = nn.SequentialCell(layers[:-1]), layers[-1]
        same_shape = stride == 1 and in_channels == self.out_channels
        self.shortcut = nn.SequentialCell(
            [] if same_shape else _make_conv_norm(in_channels, self.out_channels, 1, stride)
        )

    def construct(self, x: Tensor) -> Tensor:
        return self.relu(self.branch(x) + self.shortcut(x))


class ResNet(nn.Cell):
    """A ResNet whose stage i has `depths[i]` blocks of `width`·2^i channels.

    With `small_images`, as for CIFAR, the stem is one 3×3 convolution of stride 1.
    """

    def __init__(
        self,
        depths: Sequence[int],
        num_class: int = 1000,
        *,
        width: int = 64,
        bottleneck: bool = False,
        small_images: bool = False,
    ) -> None:
        super().__init__()
        if small_images:
            self.stem = nn.SequentialCell(*_make_conv_norm(3, width, 3), nn.ReLU())
        else:
            pool = nn.MaxPool2d(3, 2, "pad", 1)
            self.stem = nn.SequentialCell(*_make_conv_norm(3, width, 7, 2), nn.ReLU(), pool)
        self.blocks, channels = nn.SequentialCell(), width
        for stage, depth in enumerate(depths):
            for block_index in range(depth):
                stride = 2 if stage > 0 and block_index == 0 else 1
                self.blocks.append(Block(channels, width * 2**stage, stride, bottleneck))
                channels = self.blocks[-1].out_channels
        self.head = nn.Dense(channels, num_class)

    def construct(self, x: Tensor) -> Tensor:
        return self.head(self.blocks(self.stem(x)).mean((2, 3)))


def resnet18(num_class: int = 1000, small_images: bool = False) -> ResNet:
    """ResNet-18."""
    return ResNet((2, 2, 2, 2), num_class, small_images=small_images)


def resnet20(num_class: int = 10) -> ResNet:
    """ResNet-20 for CIFAR, with projections where the shape changes."""
    return ResNet((3, 3, 3), num_class, width=16, small_images=True)


def resnet50(num_class: int = 1000) -> ResNet:
    """ResNet-50, with the stride in each block's 3×3 convolution."""
    return ResNet((3, 4, 6, 3), num_class, bottleneck=True)
