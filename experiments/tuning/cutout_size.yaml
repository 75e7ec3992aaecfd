# The first trials for cutout_cifar10.yaml: the mask's size, by single-cutout's validation error.
extends: ../cutout_cifar10.yaml
experiments:
  - experiments/cifar10_short.yaml
  - [experiments/cifar10_short.yaml, configs/method/single.yaml]
seeds: [100]
overrides:
  data.val_size: 10000
  data.test_size: 10  # Too few to tell anything.
  bounds.variation_images: 0
grid:
  vars.cutout_size: [8, 16]
