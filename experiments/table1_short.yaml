# Table 1's three methods on its three data sets, with the short recipe at a GPU's size.
# Dual-cutout with weight 0 is the control that the paper lacks: two views, and no consistency term.
experiments:
  - [experiments/cifar10_short.yaml, configs/short_gpu.yaml]
  - [experiments/cifar10_short.yaml, configs/short_gpu.yaml, configs/method/single.yaml]
  - [experiments/cifar10_short.yaml, configs/short_gpu.yaml, configs/method/dual.yaml]
  - [experiments/cifar10_short.yaml, configs/short_gpu.yaml, configs/method/dual.yaml,
     configs/no_consistency.yaml]
  - [experiments/cifar100_short.yaml, configs/short_gpu.yaml]
  - [experiments/cifar100_short.yaml, configs/short_gpu.yaml, configs/method/single.yaml]
  - [experiments/cifar100_short.yaml, configs/short_gpu.yaml, configs/method/dual.yaml]
  - [experiments/cifar100_short.yaml, configs/short_gpu.yaml, configs/method/dual.yaml,
     configs/no_consistency.yaml]
  - [experiments/svhn_short.yaml, configs/short_gpu.yaml]
  - [experiments/svhn_short.yaml, configs/short_gpu.yaml, configs/method/single.yaml]
  - [experiments/svhn_short.yaml, configs/short_gpu.yaml, configs/method/dual.yaml]
  - [experiments/svhn_short.yaml, configs/short_gpu.yaml, configs/method/dual.yaml,
     configs/no_consistency.yaml]
seeds: [0, 1, 2, 3, 4]
overrides:
  # Dual-cutout as its authors released it, and one view of each test image, as in their table.
  vars.masks: per_batch
  vars.distance: logit_mse
  model.test_views: plain
  trainer.check_val_every_n_epoch: 37
