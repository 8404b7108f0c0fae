description: Has every kind of parameter but embeddings, and matrices that are wide and tall
input: [3, 6, 6]
classes: 4
layers:
  - conv: {name: stem, out: 6, kernel: 2, bias: true}
  - gelu
  - conv: {name: wide, out: 5, kernel: 3}
  - batch_norm: {name: norm}
  - gelu
  - conv: {name: tall, out: 9, kernel: 1}
  - linear: {name: head, out: classes}
