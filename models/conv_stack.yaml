description: 3x3 convolutions with bias and nothing between them, for loss = sum
input: [8, 512, 512]
classes: 2
params: {channels: 8, depth: 10}

layers:
  - conv: {repeat: depth, out: channels, kernel: 3, pad: 1, bias: true}
