# The grid of measures_cifar10.yaml on other data. Add --data.root with a copy of Fashion-MNIST.
extends:
  - measures_cifar10.yaml
overrides:
  data.image_size: 14
