extends: [../method/dual.yaml]
model:
  regularizer:
    weight: ${vars.dual_weight}
    masks: per_image
