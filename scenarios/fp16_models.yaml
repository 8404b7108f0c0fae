version: 1
name: fp16_models
description: What does half precision gain on DenseNet-121, VGG-16 and ResNet-152?

batch: 16
optimizer: {name: sgd, lr: 0.001, momentum: 0.9, weight_decay: 1.0e-5}

matrix:
  model: [densenet121, vgg16, resnet152]
  backend: [cudnn, custom]
cases:
  - {amp: O0, precision: fp32}
  - {amp: O0, precision: tf32}
  - {amp: O3, precision: fp16, grad_reset: never} # As the experiment was first run.
  - {amp: O1, precision: fp16}
  - {amp: O1, precision: bf16}
measure: {steps: 100}

without_gpu:
  batch: 4
  input: [3, 64, 64]
  matrix:
    # At this size VGG's features are 2x2, and stretching them to 7x7 would only add weights.
    model: [densenet121, {name: vgg16, pooled: 2}, resnet152]
    backend: [onednn]
  exclude: [{precision: tf32}, {amp: O1, precision: fp16}]
  measure: {steps: 5}
