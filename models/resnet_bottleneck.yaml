description: resnet_plain with bottleneck blocks, which stride in their first 1x1 convolution
extends: resnet_plain

blocks:
  residual:
    params: {out: ~}
    layers:
      - conv: {name: conv1, out: out / 4, kernel: 1, stride: 1 if in == out else 2, bias: true}
      - batch_norm: {name: bn1}
      - relu: {name: relu1}
      - conv: {name: conv2, out: out / 4, kernel: 3, pad: 1, bias: true}
      - batch_norm: {name: bn2}
      - relu: {name: relu2}
      - conv: {name: conv3, out: out, kernel: 1, bias: true}
      - batch_norm: {name: bn3}
      - projection: {name: shortcut, from: input, if: in != out, out: out}
      - add: {from: [bn3, shortcut]}
      - relu: {name: relu3}
