extends:
  - ../configs/recipe.yaml
  - ../configs/data/cifar10.yaml
  - ../configs/method/single.yaml
