name: release
model: net.yaml
backend: reference
batch: 100
measure: {steps: 3, warmup: 2}
cases:
  - {epochs: 2, seeds: 2, target_accuracy: 0.5, optimizer: {name: sgd, momentum: 0.9}, profile: true}
  - {precision: tf32, conv_layers: true}
  - {amp: O1}
  - {collective: nccl} # Unsupported on every machine, since the backend runs on the CPU.
  - {task: inference}
