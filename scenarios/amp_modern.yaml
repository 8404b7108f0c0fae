version: 1
name: amp_modern
description: What does mixed precision gain on ViT, GPT-2, ConvNeXt and U-Net?

backend: hybrid
optimizer: {name: adamw, lr: 1.0e-4}

matrix:
  model: [vit_b_16, gpt2, convnext_tiny, unet]
  batch: [64, 8]
exclude: # Each model keeps one of the two batches.
  - {model: vit_b_16, batch: 8}
  - {model: gpt2, batch: 64}
  - {model: convnext_tiny, batch: 8}
  - {model: unet, batch: 64}
cases:
  - {amp: O0, precision: fp32}
  - {amp: O0, precision: tf32}
  - {amp: O1, precision: fp16}
  - {amp: O2, precision: fp16}
  - {amp: O1, precision: bf16}
  - {amp: O2, precision: bf16}
measure: {max_time: 2}

without_gpu:
  backend: onednn
  batch: 4
  matrix: {}
  exclude: []
  cases:
    - &vit {model: {name: vit_b_16, width: 64, depth: 2}, input: [3, 64, 64]}
    - {<<: *vit, amp: O1, precision: bf16}
    - &gpt2 {model: {name: gpt2, width: 64, depth: 2}, input: [64], classes: 512}
    - {<<: *gpt2, amp: O1, precision: bf16}
    - &convnext {model: {name: convnext_tiny, width: 16}, input: [3, 32, 32]}
    - {<<: *convnext, amp: O1, precision: bf16}
    - &unet {model: {name: unet, width: 8, levels: 2}, input: [3, 32, 32]}
    - {<<: *unet, amp: O1, precision: bf16}
  measure: {steps: 8}
