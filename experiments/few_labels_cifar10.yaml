# Does a consistency method lower the error of 1,000 labels, given 9,000 more images without labels?
# Each method is compared with supervised training on the same labels, seed by seed.
# Its values are not tuned yet: run tuning/few_labels_cifar10.yaml first.
experiments:
  - [configs/few_labels/cifar10.yaml, configs/few_labels/own_length.yaml]
  - [configs/few_labels/cifar10.yaml, configs/method/dual.yaml]
  - [configs/few_labels/cifar10.yaml, configs/method/pi.yaml]
  - [configs/few_labels/cifar10.yaml, configs/method/vat.yaml]
  - [configs/few_labels/cifar10.yaml, configs/method/fixmatch.yaml]
seeds: [0, 1, 2]
