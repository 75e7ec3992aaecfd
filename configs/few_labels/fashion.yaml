# Fashion-MNIST at half its size, with 25 labels a class. Add --data.root FILE.npz.
extends: [recipe.yaml]
data:
  class_path: lit_alt.data.Custom
  init_args:
    image_size: 14
    flip: true
    labelled_size: 250
trainer:
  max_steps: 1200
vars:
  cutout_size: 5
  # Chosen by experiments/few_labels_fashion_tuning.yaml.
  weight_decay: 2.0e-3
  dual_weight: 1.0
  pi_weight: 30
  vat_radius: 0.75
  teacher_weight: 10
  threshold: 0.7
