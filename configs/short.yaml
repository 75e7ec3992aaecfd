# A good network in minutes on a CPU: Keller Jordan's airbench recipe (arXiv 2404.00498), narrowed.
# docs/recipes.md explains it, and how its values were chosen.
data:
  batch_size: 200
  drop_last: true
  padding: 2
  pad_mode: reflect
  flip_order: alternating
model:
  backbone:
    class_path: lit_alt.models.AirbenchNet
    init_args:
      widths: [24, 96, 192]
  optimizer:
    class_path: lit_alt.optimizers.MuonSGD
    init_args:
      lr: 0.11
  param_groups:
    stem: {params: backbone.stem.bias, lr: 0}  # Its gradient would cost a tenth of each step.
  lr_schedule: linear
  label_smoothing: 0.2
  test_views: flip
bounds:
  variation_images: 40
trainer:
  max_epochs: 11
  check_val_every_n_epoch: 11  # The last epoch is always evaluated. Give 1 to see curves.

# What the methods, ema.yaml and sam.yaml take from this recipe. Their usual values were made for
# long runs without smoothing or whitening. FixMatch's threshold and the Π-model's weight were tuned
# with 1,000 labels, by experiments/tuning/few_labels_cifar10.yaml. The rest are starting points.
vars:
  masks: per_image
  distance: softmax_l2  # A distance between logits would depend on their scale.
  ema_decay: 0.9
  sam_lr: 1.0  # The network's head scales its gradients down.
  method_defaults:
    FixMatch: {threshold: 0.45}  # Smoothing of 0.2 aims at a confidence of 0.82.
    PiModel: {weight: 30, noise: 0.02}  # The whitening stem magnifies noise.
    MeanTeacher: {noise: 0.02, decay: 0.9, ramp_decay: 0.8}
