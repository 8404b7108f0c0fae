description: ResNet-50, as in torchvision
extends: resnet18
params: {depths: [3, 4, 6, 3]}

blocks:
  residual:
    params: {width: ~, stride: 1}
    layers:
      - conv: {name: conv1, out: width, kernel: 1}
      - batch_norm: {name: bn1}
      - relu: {name: relu1}
      - conv: {name: conv2, out: width, kernel: 3, stride: stride, pad: 1}
      - batch_norm: {name: bn2}
      - relu: {name: relu2}
      - conv: {name: conv3, out: 4 * width, kernel: 1}
      - batch_norm: {name: bn3}
      - projection:
          {name: shortcut, from: input, if: in != 4 * width, out: 4 * width, stride: stride}
      - add: {from: [bn3, shortcut]}
      - relu: {name: relu3}
