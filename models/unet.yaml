description: U-Net with padding and batch norm, which gives each pixel a class
input: [3, 256, 256]
classes: 21
params: {width: 64, levels: 4}

blocks:
  double_conv:
    params: {out: ~}
    layers:
      - conv: {name: conv1, out: out, kernel: 3, pad: 1}
      - batch_norm: {name: bn1}
      - relu: {name: relu1}
      - conv: {name: conv2, out: out, kernel: 3, pad: 1}
      - batch_norm: {name: bn2}
      - relu: {name: relu2}

  # Goes down to half the size and twice the channels, through the levels below, and up again.
  level:
    params: {below: ~}
    layers:
      - max_pool: {name: pool, kernel: 2}
      - double_conv: {name: down, out: 2 * in}
      - level: {if: below > 0, below: below - 1}
      - conv_transpose: {name: grow, out: in / 2, kernel: 2, stride: 2, bias: true}
      - concat: {from: [input, grow]}
      - double_conv: {name: up, out: in / 2}

layers:
  - double_conv: {name: stem, out: width}
  - level: {if: levels > 0, below: levels - 1}
  - conv: {name: head, out: classes, kernel: 1, bias: true}
