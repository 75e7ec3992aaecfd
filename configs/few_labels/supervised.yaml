# The baseline tunes the weight decay, and every other method then uses its choice.
extends: [../method/standard.yaml]
model:
  optimizer:
    weight_decay: ${oc.select:vars.supervised_decay,${vars.weight_decay}}
