# 48 small networks, trained to a low training error, on which to rank generalization measures.
# Add --data.root with a folder of CIFAR-10's Parquet shards. They are read as a user's own images,
# which lets them be halved in size and not augmented, so that a network fits them in seconds.
# The last measure needs the `encoders` extra. Afterwards: table runs/measures_cifar10 --rank
experiments:
  - [experiments/custom.yaml, configs/method/standard.yaml]
seeds: [0]
overrides:
  data.image_size: 16
  data.padding: 0
  data.test_size: 5000
  model.backbone.width: 1
  model.lr_milestones: [0.7, 0.9]
  trainer.max_epochs: 60
  trainer.check_val_every_n_epoch: 60
  checkpoint_minutes: 5
  bounds.variation_images: 30
  bounds.measures:
    - {class_path: LabelFreeDiscrepancy, init_args: {images: 400}}
    - {class_path: LabelFreeVariation, init_args: {images: 20}}
    - {class_path: MixupVariation, init_args: {images: 50}}
    - mixup_error
    - inverse_margin
    - {class_path: Flatness, init_args: {images: 100, draws: 2, steps: 8}}
    - path_norm
    - distance_from_init
    - {class_path: SurrogateDisagreement, init_args: {images: 800, encoder_size: 112}}
grid:
  data.train_size: [100, 200, 400]
  data.batch_size: [16, 32]
  model.backbone.depth: [10, 16]
  model.optimizer.lr: [0.03, 0.1]
  model.optimizer.weight_decay: [0.0, 0.001]
