version: 1
name: optimizers
description: What do SGD, Adam and AdamW cost per step, and how far does each get in one epoch?

model: resnet18_cifar
data: {name: cifar10, fallback: synthetic}
batch: 128
amp: O1
epochs: 1

matrix:
  backend: [cudnn, custom]
  optimizer:
    - {name: sgd, label: sgd, lr: 0.1, momentum: 0.9, weight_decay: 5.0e-4}
    - {name: adam, label: adam, lr: 0.001}
    - {name: adamw, label: adamw, lr: 0.001, weight_decay: 0.01}

without_gpu:
  batch: 4
  amp: O0
  epochs: 0
  matrix.backend: [onednn]
  measure: {steps: 5}
