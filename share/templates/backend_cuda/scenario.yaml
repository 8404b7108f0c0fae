name: my_plugin
model: resnet18_cifar
batch: 128
precision: tf32
matrix:
  backend: [custom, my_plugin]
measure: {max_time: 1}
