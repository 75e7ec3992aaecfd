# The training recipe of Table 1 in Kawaguchi et al., as in the code released with the paper.
data:
  batch_size: 64
model:
  backbone:
    class_path: lit_alt.models.WideResNet
    init_args:
      depth: 28
      width: 10
      variant: released
  optimizer:
    class_path: torch.optim.SGD
    init_args:
      lr: 0.1
      momentum: 0.9
      nesterov: true
      weight_decay: 5.0e-4
  lr_milestones: [0.5, 0.75]  # Fractions of the run: epochs 150 and 225.
  lr_decay: 0.1
trainer:
  max_epochs: 300

# The released code's choices. paper_text.yaml swaps them for the text's.
vars:
  masks: per_batch
  distance: logit_mse
