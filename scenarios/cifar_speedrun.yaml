version: 1
name: cifar_speedrun
description: How soon does each backend train CIFAR-10 by the airbench94_muon recipe?

# The recipe is from KellerJordan/cifar10-airbench. docs/training.md says what differs.
model: airbench94
data:
  name: cifar10
  fallback: synthetic
  mean: [0.4914, 0.4822, 0.4465]
  deviation: [0.2470, 0.2435, 0.2616]
augment: {padding: 2, border: reflect, flip: alternate}
test_views: 6
batch: 2000
eval_batch: 2000
epochs: 8
seeds: 10
time_final_test: true
amp: O2
loss_scale: 1

label_smoothing: 0.2
loss_reduction: sum
schedule: linear
freeze: whiten.weight
# For the batch norms' biases. Each weight_decay is 0.004 / lr.
optimizer: {name: sgd, label: sgd, lr: 0.053, momentum: 0.85, nesterov: true, weight_decay: 0.0754717}
param_groups:
  - {match: whiten.bias, schedule: {name: linear, length: 3 epochs}}
  - {match: head, lr: 0.67, weight_decay: 0.00597015}
  - match: block*.conv*
    optimizer: {name: muon, lr: 0.24, momentum: 0.6, ns_steps: 3, ns_precision: bf16, rescale: true}

matrix:
  backend: [{name: pytorch, mode: compiled}, cudnn, custom, hybrid]
measure: {max_time: 1}

# It times the step of a narrow network. --set epochs=8 also trains it.
without_gpu:
  model: {name: airbench94, widths: [24, 32, 32]}
  batch: 50
  eval_batch: 50
  epochs: 0
  seeds: 1
  amp: O0
  matrix.backend: [{name: pytorch, mode: eager}, onednn]
