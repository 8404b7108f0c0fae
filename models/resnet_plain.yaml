# The networks that haraldger/High-Performance-Deep-Learning profiles. Unlike torchvision's, they
# have a bias on every convolution, no ReLU in the stem, and a softmax at the end.
description: A ResNet of basic blocks at every depth, with biases and a softmax
input: [3, 224, 224]
classes: 1000
params:
  depth: 18
  width: 64
  depths:
    - 2 if depth == 18 else 3
    - 2 if depth == 18 else 8 if depth == 152 else 4
    - 2 if depth == 18 else 36 if depth == 152 else 23 if depth == 101 else 6
    - 2 if depth == 18 else 3
choices: {depth: [18, 34, 50, 101, 152]}

blocks:
  projection:
    params: {out: ~}
    layers:
      - conv: {out: out, kernel: 1, stride: 2, bias: true}
      - batch_norm: {name: bn}

  # A block halves the image exactly when it changes the number of channels.
  residual:
    params: {out: ~}
    layers:
      - conv: {name: conv1, out: out, kernel: 3, stride: 1 if in == out else 2, pad: 1, bias: true}
      - batch_norm: {name: bn1}
      - relu: {name: relu1}
      - conv: {name: conv2, out: out, kernel: 3, pad: 1, bias: true}
      - batch_norm: {name: bn2}
      - projection: {name: shortcut, from: input, if: in != out, out: out}
      - add: {from: [bn2, shortcut]}
      - relu: {name: relu2}

layers:
  - conv: {name: conv1, out: 64, kernel: 7, stride: 2, pad: 3, bias: true}
  - batch_norm: {name: bn1}
  - max_pool: {kernel: 3, stride: 2, pad: 1}
  - residual: {name: layer1, repeat: "depths[0]", out: width}
  - residual: {name: layer2, repeat: "depths[1]", out: 2 * width}
  - residual: {name: layer3, repeat: "depths[2]", out: 4 * width}
  - residual: {name: layer4, repeat: "depths[3]", out: 8 * width}
  - global_avg_pool: {name: pool}
  - linear: {name: fc, out: classes}
  - softmax
