# The short recipe at a size for a GPU. Add it after an experiment:
#   fit --config experiments/cifar10_short.yaml --config configs/short_gpu.yaml
data:
  batch_size: 1000
model:
  backbone:
    widths: [128, 384, 512]
trainer:
  max_epochs: 37
  check_val_every_n_epoch: 1
