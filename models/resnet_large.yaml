description: resnet_bottleneck at four times the width, so that its first stage strides too
extends: resnet_bottleneck
params: {depth: 50, width: 256}
