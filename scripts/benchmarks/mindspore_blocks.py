"""A training step of two attention blocks and a loop, for recording MindSpore."""

import mindspore as ms
import numpy as np
from mindspore import Tensor, nn, ops


class Block(nn.Cell):
    def __init__(self):
        super().__init__()
        self.q, self.k, self.norm = nn.Dense(8, 8), nn.Dense(8, 8), nn.LayerNorm((8,))

    def construct(self, x):
        weights = ops.softmax(ops.matmul(self.q(x), self.k(x).T))
        return ops.gelu(self.norm(x + ops.matmul(weights, x)))


class Net(nn.Cell):
    def __init__(self):
        super().__init__()
        self.blocks = nn.CellList([Block(), Block()])

    def construct(self, x, n):
        for block in self.blocks:
            x = block(x)
        while n > 0:
            x = x * 0.5
            n = n - 1
        return (x * x).mean()


ms.set_context(mode=ms.GRAPH_MODE)
ms.set_device("CPU")
net = Net()
step = nn.TrainOneStepCell(net, nn.Momentum(net.trainable_params(), 0.1, 0.9))
print(step(Tensor(np.ones((4, 8), "f")), Tensor(2)))
