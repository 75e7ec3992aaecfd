data: {class_path: lit_alt.data.Digits, root: /data, train_size: 200, val_size: 40, test_size: 60}
model:
  backbone: tests.plugins.NoBatchNorm
  regularizer: {class_path: lit_alt.regularizers.DualCutout, size: 3}
  optimizer: {class_path: torch.optim.SGD, lr: 0.1}
trainer: {max_epochs: 2, accelerator: cpu, logger: false}
