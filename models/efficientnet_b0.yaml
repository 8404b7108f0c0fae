description: EfficientNet-B0, as in torchvision, without stochastic depth
input: [3, 224, 224]
classes: 1000
params:
  widths: [16, 24, 40, 80, 112, 192, 320]
  depths: [1, 2, 2, 3, 3, 4, 1]
  strides: [1, 2, 2, 2, 1, 2, 1]
  kernels: [3, 3, 5, 3, 5, 5, 3]
init: {conv: kaiming_fan_out, conv_bias: 0, linear: uniform_fan_out, linear_bias: 0}

blocks:
  unit:
    params: {out: ~, kernel: 1, stride: 1, groups: 1}
    layers:
      - conv: {out: out, kernel: kernel, stride: stride, pad: kernel / 2, groups: groups}
      - batch_norm: {name: bn}
      - silu

  squeeze_excitation:
    params: {squeezed: ~, out: in}
    layers:
      - global_avg_pool: {name: avgpool}
      - conv: {name: fc1, out: squeezed, kernel: 1, bias: true}
      - silu
      - conv: {name: fc2, out: out, kernel: 1, bias: true}
      - sigmoid: {name: gate}
      - multiply: {from: [input, gate]}

  mbconv:
    params: {out: ~, kernel: ~, stride: ~, expansion: ~, given: in}
    layers:
      - unit: {name: expand, if: expansion > 1, out: expansion * in}
      - unit: {name: depthwise, out: in, kernel: kernel, stride: stride, groups: in}
      - squeeze_excitation: {name: se, squeezed: given / 4 if given > 4 else 1}
      - conv: {name: project, out: out, kernel: 1}
      - batch_norm: {name: bn}
      - add: {from: [bn, input], if: stride == 1 and given == out}

  stage:
    params: {s: ~}
    layers:
      - mbconv:
          name: block
          repeat: depths[s]
          out: widths[s]
          kernel: kernels[s]
          stride: strides[s] if i == 0 else 1
          expansion: 1 if s == 0 else 6

layers:
  - unit: {name: stem, out: 32, kernel: 3, stride: 2}
  - stage: {name: features, repeat: 7, s: i}
  - unit: {name: last, out: 4 * in}
  - global_avg_pool: {name: avgpool}
  - dropout: {p: 0.2}
  - linear: {name: classifier, out: classes}

state_dict:
  rename:
    project: project.0
    block.{i}.bn: block.{i}.project.1
    conv: 0
    bn: 1
    "{s}.block.{i}.expand": "{s + 1}.{i}.block.0"
    "{s}.block.{i}.depthwise": "{s + 1}.{i}.block.{s > 0}"
    "{s}.block.{i}.se": "{s + 1}.{i}.block.{1 + (s > 0)}"
    "{s}.block.{i}.project": "{s + 1}.{i}.block.{2 + (s > 0)}"
    stem: features.0
    last: features.8
    classifier: classifier.1
