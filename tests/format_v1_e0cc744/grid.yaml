experiments: [method.yaml]
seeds: [0, 1]
grid:
  model.regularizer: [Standard, DualCutout]
