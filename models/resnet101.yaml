description: ResNet-101, as in torchvision
extends: resnet50
params: {depths: [3, 4, 23, 3]}
