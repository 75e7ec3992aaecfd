extends: [../method/fixmatch.yaml]
model:
  regularizer:
    threshold: ${vars.threshold}
