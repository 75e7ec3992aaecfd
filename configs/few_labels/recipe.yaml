# What all runs of the few-label studies share. Each method's file takes its tuned value from `vars`.
extends: [../recipe.yaml]
data:
  batch_size: 32
model:
  backbone:
    depth: 10
    width: 1
  optimizer:
    lr: 0.05
    weight_decay: ${vars.weight_decay}
  lr_schedule: cosine
trainer:
  max_epochs: -1
  check_val_every_n_epoch: 1000  # Only at the end.
  num_sanity_val_steps: 0
checkpoint_minutes: 5
bounds:
  every_n_epochs: 0
vars:
  candidates:  # What the tuning sweeps try.
    supervised: [5.0e-4, 2.0e-3, 8.0e-3]
    dual: [0.1, 0.3, 1.0]
    pi: [10, 30, 100]
    vat: [0.75, 1.5, 3.0]
    teacher: [10, 30, 100]
    fixmatch: [0.7, 0.85, 0.95]
