# Three trials for each method, judged on a validation split, with a seed that the study doesn't use.
# The trial with the lowest heldout/error goes into configs/few_labels/digits.yaml.
extends: [few_labels_digits.yaml]
seeds: [100]
grid:
  vars.trial: [0, 1, 2]
overrides:
  data.val_size: 300
  vars.supervised_decay: ${vars.candidates.supervised.${vars.trial}}
  vars.dual_weight: ${vars.candidates.dual.${vars.trial}}
  vars.pi_weight: ${vars.candidates.pi.${vars.trial}}
  vars.vat_radius: ${vars.candidates.vat.${vars.trial}}
  vars.teacher_weight: ${vars.candidates.teacher.${vars.trial}}
  vars.threshold: ${vars.candidates.fixmatch.${vars.trial}}
