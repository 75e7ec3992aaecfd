# Every method on a part of CIFAR-10, small enough for a CPU. Not comparable with the paper.
experiments:
  - experiments/cifar10_standard.yaml
  - experiments/cifar10_single.yaml
  - experiments/cifar10_dual.yaml
  - [experiments/cifar10_dual.yaml, configs/text_loss.yaml]
  - experiments/cifar10_pi.yaml
  - experiments/cifar10_vat.yaml
seeds: [0, 1, 2]
overrides:
  model.backbone.depth: 10
  model.backbone.width: 1
  data.train_size: 500
  trainer.max_epochs: 120
  trainer.check_val_every_n_epoch: 30
  bounds.variation_images: 100
