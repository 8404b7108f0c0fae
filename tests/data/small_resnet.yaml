description: A small residual network; make_pytorch_values.py has its twin
input: [3, 6, 6]
classes: 3
params: {width: 4}
layers:
  - conv: {name: stem, out: width, kernel: 3, pad: 1}
  - batch_norm: {name: stem_bn}
  - relu: {name: first}
  - conv: {name: conv1, out: width, kernel: 3, pad: 1}
  - batch_norm: {name: bn1}
  - add: {from: [bn1, first]}
  - relu: {name: second}
  - conv: {name: conv2, out: width + 1, kernel: 3, stride: 2, pad: 1}
  - batch_norm: {name: bn2}
  - relu
  - conv: {name: conv3, out: width + 1, kernel: 3, pad: 1}
  - batch_norm: {name: bn3}
  - conv: {name: shortcut, from: second, out: width + 1, kernel: 1, stride: 2}
  - batch_norm: {name: shortcut_bn}
  - add: {from: [bn3, shortcut_bn]}
  - relu
  - global_avg_pool
  - linear: {name: fc, out: classes}
