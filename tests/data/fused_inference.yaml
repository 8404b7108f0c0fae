description: What an inference plan may fuse, keep in its own layout, or overwrite
input: [3, 20, 18]
classes: 5
params: {width: 12}
blocks:
  unit:
    params: {kernel: 1, groups: 1, bias: false}
    layers:
      - conv: {out: width, kernel: kernel, pad: kernel / 2, groups: groups, bias: bias}
      - batch_norm: {name: bn, eps: 0.01}
layers:
  - unit: {kernel: 3, bias: true}
  - relu
  - max_pool: {name: pooled, kernel: 3, stride: 2, ceil_mode: true}
  # The residual is the convolution's own input.
  - unit: {name: near, kernel: 3}
  - add: {from: [pooled, near]}
  - clip: {name: kept, min: -0.5, max: 2}
  # It is read again later, and then for the last time.
  - unit: {kernel: 3, groups: width}
  - silu
  - unit: {name: first}
  - add: {from: [first, kept]}
  - hard_swish
  - unit: {kernel: 3, groups: 2}
  - leaky_relu: {negative_slope: 0.2}
  - unit: {name: second}
  - add: {name: joined, from: [second, kept]}
  # Both terms could take the sum.
  - unit: {name: left}
  - unit: {name: right, from: joined, kernel: 3, groups: width}
  - add: {from: [left, right]}
  - elu: {alpha: 1.5, scale: 0.75}
  - avg_pool: {kernel: 3, stride: 1, pad: 1, count_pad: false}
  - unit
  - gelu
  - unit
  - gelu: {approximate: tanh}
  - unit
  - mish
  - unit
  - hard_sigmoid: {alpha: 0.6, beta: 0.4}
  - unit
  - sigmoid
  - unit
  - affine: {scale: -0.75, shift: 0.5}
  - avg_pool: {kernel: 3, stride: 2, pad: 1, pad_end: 0}
  - linear: {name: hidden, out: width}
  - linear: {out: width}
  - batch_norm: {name: normalised}
  - add: {from: [hidden, normalised]}
  - tanh
  - linear: {out: classes}
