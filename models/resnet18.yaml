description: ResNet-18, as in torchvision
input: [3, 224, 224]
classes: 1000
params: {depths: [2, 2, 2, 2]}
init: {conv: kaiming_fan_out}

blocks:
  projection:
    params: {out: ~, stride: ~}
    layers:
      - conv: {out: out, kernel: 1, stride: stride}
      - batch_norm: {name: bn}

  residual:
    params: {width: ~, stride: 1}
    layers:
      - conv: {name: conv1, out: width, kernel: 3, stride: stride, pad: 1}
      - batch_norm: {name: bn1}
      - relu: {name: relu1}
      - conv: {name: conv2, out: width, kernel: 3, pad: 1}
      - batch_norm: {name: bn2}
      - projection: {name: shortcut, from: input, if: stride != 1, out: width, stride: stride}
      - add: {from: [bn2, shortcut]}
      - relu: {name: relu2}

layers:
  - conv: {name: conv1, out: 64, kernel: 7, stride: 2, pad: 3}
  - batch_norm: {name: bn1}
  - relu
  - max_pool: {kernel: 3, stride: 2, pad: 1}
  - residual: {name: layer1, repeat: "depths[0]", width: 64}
  - residual: {name: layer2, repeat: "depths[1]", width: 128, stride: 2 if i == 0 else 1}
  - residual: {name: layer3, repeat: "depths[2]", width: 256, stride: 2 if i == 0 else 1}
  - residual: {name: layer4, repeat: "depths[3]", width: 512, stride: 2 if i == 0 else 1}
  - global_avg_pool: {name: pool}
  - linear: {name: fc, out: classes}

state_dict:
  rename: {shortcut.conv: downsample.0, shortcut.bn: downsample.1}
