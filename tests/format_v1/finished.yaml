data: {class_path: lit_alt.data.Digits, root: /data, train_size: 130, val_size: 40, test_size: 30}
model:
  backbone: {class_path: lit_alt.models.WideResNet, depth: 10, width: 1}
  regularizer: {class_path: lit_alt.regularizers.DualCutout, size: 3}
  optimizer: {class_path: torch.optim.SGD, lr: 0.1}  # Momentum would double the checkpoint.
trainer: {max_epochs: 8, accelerator: cpu, logger: false}
