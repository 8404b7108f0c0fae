description: DenseNet-121 for 32x32 images
input: [3, 32, 32]
classes: 10
params: {growth: 32, depths: [6, 12, 24, 16]}
blocks:
  unit:
    params: {out: ~, kernel: 1}
    layers: [batch_norm, relu, conv: {out: out, kernel: kernel, pad: kernel / 2}]
  dense:
    layers:
      - unit: {out: 4 * growth}
      - unit: {name: grown, out: growth, kernel: 3}
      - concat: {from: [input, grown]}
  stage:
    params: {depth: ~, last: ~}
    layers:
      - dense: {repeat: depth}
      - unit: {name: transition, if: not last, out: in / 2}
      - avg_pool: {if: not last, kernel: 2}
layers:
  - conv: {out: 2 * growth, kernel: 3, pad: 1}
  - stage: {repeat: 4, depth: "depths[i]", last: i == 3}
  - batch_norm
  - relu
  - global_avg_pool
  - linear: {out: classes}
