"""Optimizes ResNet-18 and a transformer encoder for inference, for recording Paddle."""

import paddle
from paddle import inference, nn


class Net(nn.Layer):
    def __init__(self):
        super().__init__()
        self.resnet = paddle.vision.models.resnet18(num_classes=32)
        self.encoder = nn.TransformerEncoder(nn.TransformerEncoderLayer(32, 4, 64, activation="gelu"), 2)

    def forward(self, x):
        return self.encoder(self.resnet(x).reshape([1, 2, 32]))


net = Net()
net.eval()
inputs = [paddle.static.InputSpec([2, 3, 32, 32], "float32", "x")]
paddle.jit.save(paddle.jit.to_static(net, input_spec=inputs, full_graph=True), "resnet/model")
config = inference.Config("resnet/model.json", "resnet/model.pdiparams")
config.enable_mkldnn()
inference.create_predictor(config)
