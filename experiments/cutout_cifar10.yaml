# Does dual-cutout gain from its consistency term, or only from its second view of each image?
#
# The comparison is of test errors at equal epochs, with paired 95% intervals. The control is
# dual-cutout with weight 0. The control minus single-cutout is the second view's part, and
# dual-cutout minus the control is the consistency term's. If an interval holds 0, that part is
# unresolved.
#
# The best tuning trials of three arms spread by 0.25 points, so a difference should spread by
# 0.35, and five seeds should give ±0.44. No seed is to be added afterwards.
experiments:
  - experiments/cifar10_short.yaml
  - [experiments/cifar10_short.yaml, configs/method/single.yaml]
  - [experiments/cifar10_short.yaml, configs/method/dual.yaml, configs/no_consistency.yaml]
  - [experiments/cifar10_short.yaml, configs/method/dual.yaml]
seeds: [0, 1, 2, 3, 4]
overrides:
  data.train_size: 10000
  model.fast_math: true
  trainer.max_epochs: 12
  trainer.check_val_every_n_epoch: 12
  bounds.variation_images: 100
  # Dual-cutout as its authors released it.
  vars.masks: per_batch
  vars.distance: logit_mse
  # Chosen on validation images, by the sweeps in tuning/.
  vars.cutout_size: 8
  vars.method_defaults.DualCutout.weight: 0.5
