version: 1
name: conv_layers
description: How close to the floor is each convolution of a model, on each backend?

model: resnet18_cifar
batch: 128
amp: O1
conv_layers: true

matrix:
  backend: [cudnn, custom]
measure: {max_time: 1}

without_gpu:
  batch: 4
  amp: O0
  matrix.backend: [onednn]
  measure: {steps: 5}
