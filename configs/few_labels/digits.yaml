# scikit-learn's digits with 5 labels a class.
extends: [recipe.yaml]
data:
  class_path: lit_alt.data.Digits
  init_args:
    labelled_size: 50
trainer:
  max_steps: 700
vars:
  cutout_size: 3
  # Chosen by experiments/few_labels_digits_tuning.yaml.
  weight_decay: 8.0e-3
  dual_weight: 0.3
  pi_weight: 30
  vat_radius: 1.5
  teacher_weight: 100
  threshold: 0.7
