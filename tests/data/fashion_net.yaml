input: [1, 28, 28]
classes: 10
blocks:
  stage:
    params: {out: ~}
    layers: [conv: {out: out, kernel: 3, pad: 1}, batch_norm, relu, max_pool: {kernel: 2}]
layers:
  - stage: {out: 8}
  - stage: {out: 16}
  - dropout: {p: 0.1}
  - linear: {out: classes}
