# A recipe of today: a cosine rate after a warm-up, and TrivialAugment. Add it after an experiment:
#   fit --config experiments/cifar100_dual.yaml --config configs/modern.yaml
data:
  policy: trivial
model:
  lr_schedule: cosine
  lr_warmup: 0.05
