name: my_plugin
model: {name: resnet18_cifar, width: 16}
batch: 8
backend: reference
matrix:
  grad_reset: [set_to_none, my_plugin]
measure: {max_time: 1}
