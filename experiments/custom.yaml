# Dual-cutout on your own images: add --data.root FOLDER. See docs/own-images.md.
extends:
  - ../configs/recipe.yaml
  - ../configs/data/custom.yaml
  - ../configs/method/dual.yaml
model:
  backbone:
    depth: 16
    width: 2
trainer:
  max_epochs: 30
