version: 1
name: cpu_backends
description: How much faster is oneDNN than plain loops? It needs no GPU.

model: resnet18_cifar
batch: 4

matrix:
  backend: [reference, onednn]
  task: [train, inference]
measure: {max_time: 4}
