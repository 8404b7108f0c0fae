# The network of airbench94_muon in KellerJordan/cifar10-airbench, which the scenario
# cifar_speedrun trains.
description: A small network for training on CIFAR-10 in seconds
input: [3, 32, 32]
classes: 10
params: {widths: [64, 256, 256]}
init: {conv: dirac, linear: unit_std}
frozen: [norm1.weight, norm2.weight]

blocks:
  block:
    params: {out: ~}
    layers:
      - conv: {name: conv1, out: out, kernel: 3, pad: 1}
      - max_pool: {name: pool, kernel: 2}
      - batch_norm: {name: norm1, eps: 1.0e-12, momentum: 0.4}
      - gelu: {name: gelu1}
      - conv: {name: conv2, out: out, kernel: 3, pad: 1}
      - batch_norm: {name: norm2, eps: 1.0e-12, momentum: 0.4}
      - gelu: {name: gelu2}

layers:
  - conv: {name: whiten, out: 8 * in, kernel: 2, bias: true, init: whitening}
  - gelu
  - block: {name: block1, out: "widths[0]"}
  - block: {name: block2, out: "widths[1]"}
  - block: {name: block3, out: "widths[2]"}
  - max_pool: {name: pool, kernel: 3}
  - linear: {name: head, out: classes, bias: false}
  - affine: {name: logits, scale: 0.00390625} # 1 / 256
