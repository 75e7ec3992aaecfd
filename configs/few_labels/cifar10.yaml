# What all runs of few_labels_cifar10.yaml share: the short recipe, narrowed, with 1,000 labels.
extends: [../data/cifar10.yaml, ../short.yaml]
data:
  labelled_size: 1000
  batch_size: 25
model:
  backbone:
    widths: [16, 48, 96]
  optimizer:
    lr: 0.06
  fast_math: true
trainer:
  max_epochs: -1
  max_steps: ${vars.consistency_steps}
  check_val_every_n_epoch: 1000  # Only at the end.
bounds:
  every_n_epochs: 0
vars:
  consistency_steps: 12800
  # Chosen by experiments/tuning/few_labels_cifar10.yaml, as are short.yaml's threshold and weight.
  supervised_steps: 19200
  vat_radius: 0.125
