description: ConvNeXt-T, as in torchvision, without stochastic depth
input: [3, 224, 224]
classes: 1000
params: {width: 96, depths: [3, 3, 9, 3]}
init: {conv: 0.02, conv_bias: 0, linear: 0.02, linear_bias: 0}

blocks:
  block:
    layers:
      - parameter: {name: layer_scale, shape: [in, 1, 1], value: 1.0e-6}
      - conv: {name: depthwise, from: input, out: in, kernel: 7, pad: 3, groups: in, bias: true}
      - layer_norm: {name: norm, eps: 1.0e-6}
      - linear: {name: fc1, out: 4 * in, flatten: false}
      - gelu
      - linear: {name: fc2, out: in / 4, flatten: false}
      - multiply: {name: scaled, from: [fc2, layer_scale]}
      - add: {from: [scaled, input]}

  stage:
    params: {s: ~}
    layers:
      - layer_norm: {name: norm, if: s > 0, eps: 1.0e-6}
      - conv: {name: downsample, if: s > 0, out: 2 * in, kernel: 2, stride: 2, bias: true}
      - block: {repeat: "depths[s]"}

layers:
  - conv: {name: stem, out: width, kernel: 4, stride: 4, bias: true}
  - layer_norm: {name: stem_norm, eps: 1.0e-6}
  - stage: {name: features, repeat: 4, s: i}
  - global_avg_pool: {name: avgpool}
  - layer_norm: {name: norm, eps: 1.0e-6}
  - linear: {name: classifier, out: classes}

state_dict:
  rename:
    features.{s}.norm: features.{2 * s}.0
    features.{s}.downsample: features.{2 * s}.1
    features.{s}.block: features.{2 * s + 1}
    layer_scale.weight: layer_scale
    classifier: classifier.2
    ^norm: classifier.0
    depthwise: block.0
    norm: block.2
    fc1: block.3
    fc2: block.5
    stem: features.0.0
    stem_norm: features.0.1
