extends:
  - ../configs/data/cifar100.yaml
  - ../configs/short.yaml
  - ../configs/method/standard.yaml
