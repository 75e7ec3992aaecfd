# What all runs of few_labels_cifar10.yaml share: the short recipe, narrowed, with 1,000 labels.
extends: [../data/cifar10.yaml, ../short.yaml]
data:
  train_size: 10000
  labelled_size: 1000
  batch_size: 50
model:
  backbone:
    widths: [24, 64, 128]
  optimizer:
    lr: 0.08
  fast_math: true
trainer:
  max_epochs: -1
  max_steps: 3000
  check_val_every_n_epoch: 1000  # Only at the end.
bounds:
  every_n_epochs: 0
vars:
  supervised_steps: 3000
