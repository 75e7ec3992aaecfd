extends: [../method/pi.yaml]
model:
  regularizer:
    weight: ${vars.pi_weight}
