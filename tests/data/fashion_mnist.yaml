description: One epoch of a small network on real images
model: fashion_net.yaml
backend: onednn
data: fashion_mnist
batch: 64
optimizer: {name: adam, lr: 0.002}
epochs: 1
measure: {steps: 3}
