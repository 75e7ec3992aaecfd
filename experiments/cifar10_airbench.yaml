# The short recipe with airbench's own settings, whose published test error is 5.99% with six views.
extends: cifar10_short.yaml
data:
  batch_size: 2000
model:
  backbone:
    widths: [64, 256, 256]
  optimizer:
    lr: 0.24
  param_groups:
    stem: {params: backbone.stem.bias, lr: 0.053, until: 0.375}
  test_views: flip_shift
trainer:
  max_epochs: 8
