version: 1
name: resnet_profile
description: Which ops and kernels take the time in 13 ResNets, on the GPU and on the CPU?

task: forward
batch: 32
precision: fp32
profile: true

matrix:
  backend: [onednn, cudnn, custom]
cases:
  - {model: {name: resnet_plain, depth: 18}}
  - {model: {name: resnet_plain, depth: 34}}
  - {model: {name: resnet_plain, depth: 50}}
  - {model: {name: resnet_plain, depth: 101}}
  - {model: {name: resnet_plain, depth: 152}}
  - {model: {name: resnet_bottleneck, depth: 18}}
  - {model: {name: resnet_bottleneck, depth: 34}}
  - {model: {name: resnet_bottleneck, depth: 50}}
  - {model: {name: resnet_bottleneck, depth: 101}}
  - {model: {name: resnet_bottleneck, depth: 152}}
  - {model: {name: resnet_large, depth: 50}}
  - {model: {name: resnet_large, depth: 101}}
  - {model: {name: resnet_large, depth: 152}}
  - {model: {name: resnet_large, depth: 152}, task: forward_backward, input_grad: true}
measure: {max_time: 1}

without_gpu:
  batch: 4
  input: [3, 64, 64]
  matrix: {backend: [onednn]}
  measure: {steps: 5}
