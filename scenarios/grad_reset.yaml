version: 1
name: grad_reset
description: What does resetting the gradients cost when ResNet-50 trains?

model: resnet50
batch: 32
optimizer: {name: sgd, lr: 0.1, momentum: 0.9, weight_decay: 1.0e-4}
precision: fp32

matrix:
  backend: [cudnn, {name: cudnn, cuda_graph: false}, custom, {name: custom, cuda_graph: false}]
  grad_reset: [zero, zero_flat, set_to_none]
measure: {steps: 100}

without_gpu:
  batch: 4
  input: [3, 64, 64]
  matrix.backend: [onednn]
  measure: {steps: 5}
