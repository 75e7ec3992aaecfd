# Does a consistency method lower the error of 1,000 labels, given 49,000 more images without labels?
# Each method is compared with supervised training on the same labels, seed by seed.
# The comparison is of test errors, with paired 95% intervals. No seed is to be added afterwards.
experiments:
  - [configs/few_labels/cifar10.yaml, configs/few_labels/own_length.yaml]
  - [configs/few_labels/cifar10.yaml, configs/method/dual.yaml]
  - [configs/few_labels/cifar10.yaml, configs/method/pi.yaml]
  - [configs/few_labels/cifar10.yaml, configs/method/vat.yaml]
  - [configs/few_labels/cifar10.yaml, configs/method/fixmatch.yaml]
seeds: [0, 1, 2]
