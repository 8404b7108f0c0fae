input: [3, 4, 4]
classes: 4
layers:
  - conv: {out: 4, kernel: 3}
  - relu
  - linear: {out: 4}
