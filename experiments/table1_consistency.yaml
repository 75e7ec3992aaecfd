# The Π-model and VAT, for which the paper has no figures. To add them to Table 1:
#   sweep --config experiments/table1_consistency.yaml --out runs/table1
extends: [table1.yaml]
experiments:
  - experiments/cifar10_pi.yaml
  - experiments/cifar10_vat.yaml
  - experiments/cifar100_pi.yaml
  - experiments/cifar100_vat.yaml
  - experiments/svhn_pi.yaml
  - experiments/svhn_vat.yaml
