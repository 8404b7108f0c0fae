description: MobileNetV2, as in torchvision
input: [3, 224, 224]
classes: 1000
params:
  widths: [16, 24, 32, 64, 96, 160, 320]
  depths: [1, 2, 3, 4, 3, 3, 1]
  strides: [1, 2, 2, 2, 1, 2, 1]
init: {conv: kaiming_fan_out, linear: 0.01, linear_bias: 0}

blocks:
  unit:
    params: {out: ~, kernel: 1, stride: 1, groups: 1}
    layers:
      - conv: {out: out, kernel: kernel, stride: stride, pad: kernel / 2, groups: groups}
      - batch_norm: {name: bn}
      - clip: {name: relu6, min: 0, max: 6}

  inverted_residual:
    params: {out: ~, stride: ~, expansion: ~, residual: stride == 1 and in == out}
    layers:
      - unit: {name: expand, if: expansion > 1, out: expansion * in}
      - unit: {name: depthwise, out: in, kernel: 3, stride: stride, groups: in}
      - conv: {name: project, out: out, kernel: 1}
      - batch_norm: {name: bn}
      - add: {from: [bn, input], if: residual}

  stage:
    params: {s: ~}
    layers:
      - inverted_residual:
          name: block
          repeat: depths[s]
          out: widths[s]
          stride: strides[s] if i == 0 else 1
          expansion: 1 if s == 0 else 6

layers:
  - unit: {name: stem, out: 32, kernel: 3, stride: 2}
  - stage: {name: features, repeat: 7, s: i}
  - unit: {name: last, out: 4 * in}
  - global_avg_pool: {name: pool}
  - dropout: {p: 0.2}
  - linear: {name: classifier, out: classes}

state_dict:
  rename:
    block.{i}.bn: block.{i}.project_bn
    conv: 0
    bn: 1
    expand: conv.0
    "{s}.block.{i}.depthwise": "{s}.block.{i}.conv.{s > 0}"
    "{s}.block.{i}.project": "{s}.block.{i}.conv.{1 + (s > 0)}"
    "{s}.block.{i}.project_bn": "{s}.block.{i}.conv.{2 + (s > 0)}"
    "{s}.block.{i}": >-
      {1 + i + (s > 0) * depths[0] + (s > 1) * depths[1] + (s > 2) * depths[2]
      + (s > 3) * depths[3] + (s > 4) * depths[4] + (s > 5) * depths[5]}
    stem: features.0
    last: >-
      features.{1 + depths[0] + depths[1] + depths[2] + depths[3] + depths[4] + depths[5]
      + depths[6]}
    classifier: classifier.1
