version: 1
name: vs_pytorch_modern
description: How does the fastest GPU backend fare against PyTorch on newer networks and other batches?

optimizer: {name: sgd, lr: 1.0e-3, momentum: 0.9, weight_decay: 5.0e-4}
matrix:
  backend: [{name: pytorch, mode: compiled}, hybrid]
cases:
  - {model: resnet18_cifar, batch: 128, amp: O1, precision: bf16}
  - {model: resnet50, batch: 256, amp: O1}
  - {model: resnet50, batch: 256, amp: O1, precision: bf16}
  - {model: resnet50, batch: 1, amp: O3, task: inference}
  - {model: resnet50, batch: 64, amp: O3, task: inference}
  - {model: resnext50_32x4d, batch: 32, amp: O1}
  - {model: mobilenet_v2, batch: 64, amp: O1}
  - {model: efficientnet_b0, batch: 64, amp: O1}
  - &adamw {model: convnext_tiny, batch: 64, amp: O1, precision: bf16, optimizer: {name: adamw, lr: 1.0e-4}}
  - {model: unet, batch: 8, amp: O1}
  - {<<: *adamw, model: vit_b_16}
  - {<<: *adamw, model: gpt2, batch: 8}
measure: {max_time: 1}

without_gpu:
  optimizer: {name: adamw, lr: 1.0e-4}
  batch: 4
  cases:
    - {model: {name: vit_b_16, width: 128, depth: 2}, input: [3, 64, 64]}
    - {model: {name: gpt2, width: 128, depth: 2}, input: [64], classes: 512}
  matrix.backend: [{name: pytorch, mode: eager}, onednn]
