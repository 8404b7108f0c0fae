description: ResNet-18 for 32x32 images, with a 3x3 stem and no max pool
input: [3, 32, 32]
classes: 10
params: {width: 64}

blocks:
  projection:
    params: {out: ~, stride: ~}
    layers:
      - conv: {out: out, kernel: 1, stride: stride}
      - batch_norm: {name: bn}

  basic:
    params: {out: ~, stride: 1}
    layers:
      - conv: {name: conv1, out: out, kernel: 3, stride: stride, pad: 1}
      - batch_norm: {name: bn1}
      - relu: {name: relu1}
      - conv: {name: conv2, out: out, kernel: 3, pad: 1}
      - batch_norm: {name: bn2}
      - projection:
          {name: shortcut, from: input, if: stride != 1 or in != out, out: out, stride: stride}
      - add: {from: [bn2, shortcut]}
      - relu: {name: relu2}

layers:
  - conv: {name: conv1, out: width, kernel: 3, pad: 1}
  - batch_norm: {name: bn1}
  - relu
  - basic: {name: layer1, repeat: 2, out: width}
  - basic: {name: layer2, repeat: 2, out: 2 * width, stride: 2 if i == 0 else 1}
  - basic: {name: layer3, repeat: 2, out: 4 * width, stride: 2 if i == 0 else 1}
  - basic: {name: layer4, repeat: 2, out: 8 * width, stride: 2 if i == 0 else 1}
  - global_avg_pool: {name: pool}
  - linear: {name: fc, out: classes}

state_dict:
  rename: {shortcut.conv: downsample.0, shortcut.bn: downsample.1}
