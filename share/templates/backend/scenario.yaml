name: my_plugin
model: {name: resnet18_cifar, width: 8}
batch: 8
matrix:
  backend: [reference, my_plugin]
measure: {max_time: 1}
