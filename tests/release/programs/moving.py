import numpy as np

import jaxms as ms
from jaxms import dataset, nn, train

x = np.random.randn(256, 8).astype(np.float32)
data = dataset.NumpySlicesDataset((x, np.int32(x[:, 0] > 0))).batch(32)
net, history = nn.Dense(8, 2), train.History()
model = ms.Model(net, nn.CrossEntropyLoss(), nn.Adam(net.trainable_params(), 0.05), {"accuracy"})
model.fit(10, data, data, callbacks=history)
losses = history.history["net_output"]
