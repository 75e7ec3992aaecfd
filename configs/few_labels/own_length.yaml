# The supervised arm of few_labels_cifar10.yaml, which trains for as long as suits it best.
extends: [../method/standard.yaml]
trainer:
  max_steps: ${vars.supervised_steps}
