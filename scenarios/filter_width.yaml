version: 1
name: filter_width
description: When does half precision not pay? Ten convolutions of 512 filters, and of 8

task: forward_backward
loss: sum
# The last bias's gradient is the number of pixels, which fp16 could not hold unscaled.
loss_scale: 0.00390625

matrix:
  backend: [cudnn, custom]
cases:
  - {model: &wide {name: conv_stack, channels: 512}, batch: 64, input: [512, 64, 64]}
  - {model: *wide, batch: 64, input: [512, 64, 64], precision: fp16}
  - {model: &narrow {name: conv_stack, channels: 8}, batch: 16, input: [8, 512, 512]}
  - {model: *narrow, batch: 16, input: [8, 512, 512], precision: fp16}

without_gpu:
  batch: 2
  matrix: {backend: [onednn], precision: [fp32, fp16]}
  cases:
    - {model: *wide, input: [512, 16, 16]}
    - {model: *narrow, input: [8, 128, 128]}
  measure: {steps: 5}
