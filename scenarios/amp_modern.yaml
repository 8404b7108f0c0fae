version: 1
name: amp_modern
description: What does mixed precision gain on ViT, GPT-2, ConvNeXt and U-Net?

backend: hybrid
optimizer: {name: adamw, lr: 1.0e-4}

cases:
  - &vit_b_16 {model: vit_b_16, batch: 64}
  - {<<: *vit_b_16, precision: tf32}
  - {<<: *vit_b_16, amp: O1, precision: fp16}
  - {<<: *vit_b_16, amp: O2, precision: fp16}
  - {<<: *vit_b_16, amp: O1, precision: bf16}
  - {<<: *vit_b_16, amp: O2, precision: bf16}
  - &gpt2 {model: gpt2, batch: 8}
  - {<<: *gpt2, precision: tf32}
  - {<<: *gpt2, amp: O1, precision: fp16}
  - {<<: *gpt2, amp: O2, precision: fp16}
  - {<<: *gpt2, amp: O1, precision: bf16}
  - {<<: *gpt2, amp: O2, precision: bf16}
  - &convnext_tiny {model: convnext_tiny, batch: 64}
  - {<<: *convnext_tiny, precision: tf32}
  - {<<: *convnext_tiny, amp: O1, precision: fp16}
  - {<<: *convnext_tiny, amp: O2, precision: fp16}
  - {<<: *convnext_tiny, amp: O1, precision: bf16}
  - {<<: *convnext_tiny, amp: O2, precision: bf16}
  - &unet {model: unet, batch: 8}
  - {<<: *unet, precision: tf32}
  - {<<: *unet, amp: O1, precision: fp16}
  - {<<: *unet, amp: O2, precision: fp16}
  - {<<: *unet, amp: O1, precision: bf16}
  - {<<: *unet, amp: O2, precision: bf16}
measure: {max_time: 2}

without_gpu:
  backend: onednn
  batch: 4
  cases:
    - &small_vit {model: {name: vit_b_16, width: 64, depth: 2}, input: [3, 64, 64]}
    - {<<: *small_vit, amp: O1, precision: bf16}
    - &small_gpt2 {model: {name: gpt2, width: 64, depth: 2}, input: [64], classes: 512}
    - {<<: *small_gpt2, amp: O1, precision: bf16}
    - &small_convnext {model: {name: convnext_tiny, width: 16}, input: [3, 32, 32]}
    - {<<: *small_convnext, amp: O1, precision: bf16}
    - &small_unet {model: {name: unet, width: 8, levels: 2}, input: [3, 32, 32]}
    - {<<: *small_unet, amp: O1, precision: bf16}
  measure: {steps: 8}
