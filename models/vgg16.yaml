description: VGG-16 without batch norm, as in torchvision
input: [3, 224, 224]
classes: 1000
params: {pooled: 7, hidden: 4096}
init: {conv: kaiming_fan_out, conv_bias: 0, linear: 0.01, linear_bias: 0}

blocks:
  unit:
    params: {out: ~}
    layers:
      - conv: {out: out, kernel: 3, pad: 1, bias: true}
      - relu
  dense:
    layers:
      - linear: {out: hidden}
      - relu
      - dropout: {p: 0.5}

layers:
  - unit: {name: stage1, repeat: 2, out: 64}
  - max_pool: {name: pool1, kernel: 2}
  - unit: {name: stage2, repeat: 2, out: 128}
  - max_pool: {name: pool2, kernel: 2}
  - unit: {name: stage3, repeat: 3, out: 256}
  - max_pool: {name: pool3, kernel: 2}
  - unit: {name: stage4, repeat: 3, out: 512}
  - max_pool: {name: pool4, kernel: 2}
  - unit: {name: stage5, repeat: 3, out: 512}
  - max_pool: {name: pool5, kernel: 2}
  - adaptive_avg_pool: {name: pool, size: pooled}
  - dense: {name: classifier, repeat: 2}
  - linear: {name: fc, out: classes}

state_dict:
  rename:
    stage1.{i}.conv: features.{2 * i}
    stage2.{i}.conv: features.{5 + 2 * i}
    stage{s}.{i}.conv: features.{7 * s - 11 + 2 * i}
    classifier.{i}.linear: classifier.{3 * i}
    fc: classifier.6
