# Table 1 of Kawaguchi et al. For its optional rows, see table1_consistency.yaml.
experiments:
  - experiments/cifar10_standard.yaml
  - experiments/cifar10_single.yaml
  - experiments/cifar10_dual.yaml
  - experiments/cifar100_standard.yaml
  - experiments/cifar100_single.yaml
  - experiments/cifar100_dual.yaml
  - experiments/svhn_standard.yaml
  - experiments/svhn_single.yaml
  - experiments/svhn_dual.yaml
seeds: [0, 1, 2, 3, 4]
