description: DenseNet-121, as in torchvision
input: [3, 224, 224]
classes: 1000
params: {growth: 32, depths: [6, 12, 24, 16]}
init: {conv: kaiming_fan_in, linear_bias: 0}

blocks:
  dense:
    layers:
      - batch_norm: {name: bn1}
      - relu: {name: relu1}
      - conv: {name: conv1, out: 4 * growth, kernel: 1}
      - batch_norm: {name: bn2}
      - relu: {name: relu2}
      - conv: {name: conv2, out: growth, kernel: 3, pad: 1}
      - concat: {from: [input, conv2]}
  transition:
    layers:
      - batch_norm: {name: bn}
      - relu
      - conv: {out: in / 2, kernel: 1}
      - avg_pool: {name: pool, kernel: 2}

layers:
  - conv: {name: conv1, out: 64, kernel: 7, stride: 2, pad: 3}
  - batch_norm: {name: bn1}
  - relu: {name: relu1}
  - max_pool: {kernel: 3, stride: 2, pad: 1}
  - dense: {name: block1, repeat: "depths[0]"}
  - transition: {name: transition1}
  - dense: {name: block2, repeat: "depths[1]"}
  - transition: {name: transition2}
  - dense: {name: block3, repeat: "depths[2]"}
  - transition: {name: transition3}
  - dense: {name: block4, repeat: "depths[3]"}
  - batch_norm: {name: bn2}
  - relu: {name: relu2}
  - global_avg_pool: {name: pool}
  - linear: {name: fc, out: classes}

state_dict:
  rename:
    ^conv1: features.conv0
    ^bn1: features.norm0
    ^bn2: features.norm5
    bn{k}: norm{k}
    bn: norm
    block{b}.{i}: features.denseblock{b}.denselayer{i + 1}
    transition{t}: features.transition{t}
    fc: classifier
