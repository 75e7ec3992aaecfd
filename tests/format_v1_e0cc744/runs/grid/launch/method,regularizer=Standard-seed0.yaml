seed_everything: 0
trainer:
  limit_train_batches: null
  limit_val_batches: null
  limit_test_batches: null
  limit_predict_batches: null
  accelerator: cpu
  strategy: auto
  devices: 1
  num_nodes: 1
  precision: null
  logger: false
  callbacks: null
  fast_dev_run: false
  max_epochs: 2
  min_epochs: null
  max_steps: -1
  min_steps: null
  max_time: null
  overfit_batches: 0.0
  val_check_interval: null
  check_val_every_n_epoch: 1
  num_sanity_val_steps: 0
  log_every_n_steps: 1
  enable_checkpointing: null
  enable_progress_bar: null
  enable_model_summary: false
  accumulate_grad_batches: 1
  gradient_clip_val: null
  gradient_clip_algorithm: null
  deterministic: null
  benchmark: null
  inference_mode: true
  use_distributed_sampler: false
  profiler: null
  detect_anomaly: false
  barebones: false
  plugins: null
  sync_batchnorm: true
  reload_dataloaders_every_n_epochs: 0
  default_root_dir: null
  enable_autolog_hparams: true
  model_registry: null
model:
  backbone:
    class_path: tests.plugins.NoBatchNorm
  regularizer:
    class_path: lit_alt.regularizers.Standard
  optimizer:
    class_path: torch.optim.SGD
    init_args:
      lr: 0.1
      momentum: 0.0
      dampening: 0.0
      weight_decay: 0.0
      nesterov: false
      maximize: false
      foreach: null
      differentiable: false
      fused: null
  lr_milestones: []
  lr_decay: 0.1
  compile: false
  lr_schedule: step
  lr_warmup: 0.0
  label_smoothing: 0.0
  mixup: 0.0
  cutmix: 0.0
  init_from: null
  fast_math: false
data:
  init_args:
    root: /data
    batch_size: 64
    train_size: 200
    test_size: 60
    val_size: 40
    labelled_size: null
    label_noise: 0.0
    reference_size: 0
    policy: null
    unlabelled_ratio: 1
    resize: null
    mean: null
    std: null
  class_path: lit_alt.data.Digits
bounds:
  every_n_epochs: 1
  gamma: 1.0
  delta: 0.05
  clip: null
  sample_share: 0.1
  variation_images: null
  cutout_size: null
  measures: null
checkpoint_minutes: 0.0
