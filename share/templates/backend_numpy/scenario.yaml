name: my_plugin
model: {name: vit_b_16, width: 32, depth: 2}
input: [3, 64, 64]
classes: 10
batch: 8
matrix:
  backend:
    - "@REST@"
    - {name: python, label: my_plugin, file: kernels.py, rest: "@REST@"}
measure: {max_time: 0.25}
