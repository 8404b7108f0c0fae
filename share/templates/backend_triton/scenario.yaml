name: my_plugin
model: vit_b_16
batch: 64
amp: O1
precision: bf16
matrix:
  backend:
    - "@REST@"
    - {name: python, label: my_plugin, file: kernels.py, rest: "@REST@"}
measure: {max_time: 2}
