# Which measure, without held-out labels, puts 48 networks in the order of their gaps?
# Each is scored against the best single setting and against chance: table runs/measures_short --rank
# All networks train on the same images. The last measure needs the `encoders` extra.
# The length was chosen on validation images, so that the hardest settings fit their images.
experiments:
  - experiments/cifar10_short.yaml
seeds: [0]
overrides:
  data.train_size: 4000
  model.fast_math: true
  model.test_views: plain
  trainer.max_epochs: 10
  trainer.check_val_every_n_epoch: 10
  bounds.variation_images: 30
  bounds.measures:
    - label_free_discrepancy
    - {class_path: LabelFreeVariation, init_args: {images: 30}}
    - {class_path: MixupVariation, init_args: {images: 200}}
    - mixup_error
    - inverse_margin
    - {class_path: Flatness, init_args: {images: 200, draws: 2, steps: 8}}
    - path_norm
    - distance_from_init
    - {class_path: SurrogateDisagreement, init_args: {images: 3000, encoder_size: 112}}
grid:
  model.backbone.widths: [[16, 64, 128], [16, 96, 192]]
  model.optimizer.lr: [0.06, 0.11, 0.2]
  model.label_smoothing: [0.0, 0.2]
  data.batch_size: [50, 100]
  data.padding: [0, 2]
