description: ResNeXt-50 with 32 groups of 4 channels, as in torchvision
extends: resnet50
params: {groups: 32, group_width: 4}

blocks:
  residual:
    params: {width: ~, stride: 1, inner: groups * (width * group_width / 64)}
    layers:
      - conv: {name: conv1, out: inner, kernel: 1}
      - batch_norm: {name: bn1}
      - relu: {name: relu1}
      - conv: {name: conv2, out: inner, kernel: 3, stride: stride, pad: 1, groups: groups}
      - batch_norm: {name: bn2}
      - relu: {name: relu2}
      - conv: {name: conv3, out: 4 * width, kernel: 1}
      - batch_norm: {name: bn3}
      - projection:
          {name: shortcut, from: input, if: in != 4 * width, out: 4 * width, stride: stride}
      - add: {from: [bn3, shortcut]}
      - relu: {name: relu3}
