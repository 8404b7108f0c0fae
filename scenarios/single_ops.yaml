version: 1
name: single_ops
description: How close to the floor is each op of a transformer block, with a warm and a cold cache?

model: vit_b_16
batch: 32
precision: bf16

matrix:
  op: [layer_norm, gelu, attention, conv]
  cache: [warm, flushed]
  backend: [cudnn, custom]

without_gpu:
  batch: 1
  precision: fp32
  matrix.op: [layer_norm, gelu, attention]
  matrix.backend: [reference, onednn]
  measure: {max_time: 0.5}
