# The second trials for cutout_cifar10.yaml: the consistency term's weight, at the chosen size.
# Smoothing keeps this recipe's logits small, so the weights are above the released code's 0.1.
extends: ../cutout_cifar10.yaml
experiments:
  - [experiments/cifar10_short.yaml, configs/method/dual.yaml]
seeds: [100]
overrides:
  data.val_size: 10000
  data.test_size: 10  # Too few to tell anything.
  bounds.variation_images: 0
grid:
  vars.method_defaults.DualCutout.weight: [0.5, 2.0]
