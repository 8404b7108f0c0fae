description: ResNet-152, as in torchvision
extends: resnet50
params: {depths: [3, 8, 36, 3]}
