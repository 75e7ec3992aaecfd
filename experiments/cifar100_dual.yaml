extends:
  - ../configs/recipe.yaml
  - ../configs/data/cifar100.yaml
  - ../configs/method/dual.yaml
