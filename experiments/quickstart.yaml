# Dual-cutout on scikit-learn's 8 x 8 digits: no download, and small enough for a laptop.
extends:
  - ../configs/recipe.yaml
  - ../configs/method/dual.yaml
data:
  class_path: lit_alt.data.Digits
model:
  backbone:
    depth: 10
    width: 2
trainer:
  max_epochs: 20
vars:
  cutout_size: 3
  text_cutout_size: 3
