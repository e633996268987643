"""Small image classifiers."""

from jaxms import nn
from jaxms.core.tensor import Tensor


class LeNet5(nn.Cell):
    """LeNet-5 for 32×32 images (LeCun et al., 1998), with ReLU and max-pooling."""

    def __init__(self, num_class: int = 10, num_channel: int = 1) -> None:
        super().__init__()
        self.conv1 = nn.Conv2d(num_channel, 6, 5, pad_mode="valid")
        self.conv2 = nn.Conv2d(6, 16, 5, pad_mode="valid")
        self.fc1 = nn.Dense(16 * 5 * 5, 120)
        self.fc2 = nn.Dense(120, 84)
        self.fc3 = nn.Dense(84, num_class)
        self.relu, self.pool = nn.ReLU(), nn.MaxPool2d(2, 2)

    def construct(self, x: Tensor) -> Tensor:
        x = self.pool(self.relu(self.conv1(x)))
        x = self.pool(self.relu(self.conv2(x)))
        x = self.relu(self.fc1(x.flatten(start_dim=1)))
        return self.fc3(self.relu(self.fc2(x)))


class SmallConvNet(nn.SequentialCell):
    """Two 5×5 convolutions with pooling, then two dense layers, for images of any size."""

    def __init__(self, height: int, width: int, num_class: int = 10, num_channel: int = 1) -> None:
        super().__init__()
        for in_channels, out_channels in ((num_channel, 16), (16, 32)):
            self.append(nn.Conv2d(in_channels, out_channels, 5, has_bias=True))
            self.extend([nn.ReLU(), nn.MaxPool2d(2, 2, "same")])
        feature_count = 32 * -(-height // 4) * -(-width // 4)
        self.extend(
            [nn.Flatten(), nn.Dense(feature_count, 128), nn.ReLU(), nn.Dense(128, num_class)]
        )
