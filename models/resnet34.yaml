description: ResNet-34, as in torchvision
extends: resnet18
params: {depths: [3, 4, 6, 3]}
