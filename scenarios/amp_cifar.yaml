version: 1
name: amp_cifar
description: What do Apex's AMP levels gain when ResNet-18 trains on CIFAR-10?

# The recipe of kuangliu/pytorch-cifar, with the cosine spread over `epochs`.
task: train
model: resnet18_cifar
data: {name: cifar10, fallback: synthetic}
batch: 128
optimizer: {name: sgd, lr: 0.1, momentum: 0.9, weight_decay: 5.0e-4}
schedule: cosine
grad_reset: set_to_none
epochs: 1

matrix:
  backend: [cudnn, custom]
cases:
  - {amp: O0}
  - {amp: O0, precision: tf32}
  - {amp: O1}
  - {amp: O2}
measure: {max_time: 5}

without_gpu:
  batch: 16
  epochs: 0
  optimizer: {name: sgd, lr: 0.01, momentum: 0.9, weight_decay: 5.0e-4} # For a batch this small.
  matrix: {backend: [onednn]}
  exclude: [{precision: tf32}]
  measure: {steps: 6}
