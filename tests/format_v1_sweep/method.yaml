data: {class_path: lit_alt.data.Digits, root: /data, train_size: 100, test_size: 30}
model:
  backbone: tests.plugins.NoBatchNorm
  regularizer: lit_alt.regularizers.Standard
  optimizer: {class_path: torch.optim.SGD, lr: 0.1}
trainer:
  max_epochs: 2
  accelerator: cpu
  logger: false
  callbacks: tests.plugins.Interrupt
