extends:
  - ../configs/recipe.yaml
  - ../configs/data/svhn.yaml
  - ../configs/method/single.yaml
