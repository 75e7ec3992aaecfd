data: {class_path: lit_alt.data.Digits, root: /data, train_size: 130, test_size: 30, label_noise: 0.1}
model:
  backbone: tests.plugins.NoBatchNorm
  regularizer: {class_path: lit_alt.regularizers.DualCutout, size: 3}
  optimizer: {class_path: torch.optim.SGD, lr: 0.1, momentum: 0.9}
  lr_schedule: cosine
  label_smoothing: 0.1
trainer:
  max_epochs: 4
  accelerator: cpu
  precision: 64-true
  logger: false
  callbacks: tests.plugins.Interrupt
