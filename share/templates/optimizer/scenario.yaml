name: my_plugin
model: {name: resnet18_cifar, width: 16}
batch: 8
backend: reference
matrix:
  optimizer: [sgd, my_plugin]
measure: {max_time: 1}
