import numpy as np
from jaxms import Tensor, nn

x = Tensor(np.random.randn(256, 8).astype(np.float32))
y = (x.sum(1) > 0).int()
net = nn.SequentialCell(nn.Dense(8, 32), nn.ReLU(), nn.Dense(32, 2))
optimizer = nn.Momentum(net.trainable_params(), learning_rate=0.1, momentum=0.9)
step = nn.TrainOneStepCell(nn.WithLossCell(net, nn.CrossEntropyLoss()), optimizer)
losses = [float(step(x, y)) for _ in range(50)]  # compiled once
