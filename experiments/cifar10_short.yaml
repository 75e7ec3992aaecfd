extends:
  - ../configs/data/cifar10.yaml
  - ../configs/short.yaml
  - ../configs/method/standard.yaml
