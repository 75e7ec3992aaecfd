# The trials of few_labels_digits_tuning.yaml, on Fashion-MNIST. Add --data.root FILE.npz.
# The trial with the lowest heldout/error goes into configs/few_labels/fashion.yaml.
extends: [few_labels_digits_tuning.yaml, few_labels_fashion.yaml]
seeds: [100]
overrides:
  data.val_size: 2000
  trainer.max_steps: 500  # Shorter than the study, to save time.
