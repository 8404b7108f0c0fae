version: 1
name: backends
description: Which GPU backend is faster, on eight workloads in half precision?

matrix:
  backend: [cudnn, custom, hybrid]
cases:
  - {model: resnet18_cifar, batch: 128, amp: O1}
  - {model: resnet50, batch: 32, amp: O1}
  - {model: resnet152, batch: 16, amp: O1}
  - {model: densenet121, batch: 16, amp: O1}
  - {model: vgg16, batch: 16, amp: O1}
  - {model: resnet50, batch: 32, amp: O1, task: forward}
  - &stack
    model: {name: conv_stack, channels: 8}
    batch: 16
    input: [8, 512, 512]
    amp: O3
    task: forward_backward
    loss: sum
    loss_scale: 0.00390625
  - {<<: *stack, model: {name: conv_stack, channels: 512}, batch: 64, input: [512, 64, 64]}
measure: {max_time: 1}

without_gpu:
  matrix: {backend: [onednn]}
  cases: [{model: resnet18_cifar, batch: 4}]
  measure: {steps: 5}
