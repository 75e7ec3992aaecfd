# Three trials for each arm of few_labels_cifar10.yaml, on validation images and another seed.
extends: ../few_labels_cifar10.yaml
seeds: [100]
grid:
  vars.trial: [0, 1, 2]
overrides:
  data.val_size: 5000
  data.test_size: 10  # Too few to tell anything.
  vars.candidates:
    steps: [4800, 9600, 19200]
    dual: [0.1, 1.0, 3.0]
    pi: [10, 30, 100]
    vat: [0.125, 0.5, 2.0]
    fixmatch: [0.45, 0.6, 0.75]
  vars.consistency_steps: 6400  # Half of the study's, to save time.
  vars.supervised_steps: ${vars.candidates.steps.${vars.trial}}
  vars.method_defaults.DualCutout.weight: ${vars.candidates.dual.${vars.trial}}
  vars.method_defaults.PiModel.weight: ${vars.candidates.pi.${vars.trial}}
  vars.vat_radius: ${vars.candidates.vat.${vars.trial}}
  vars.method_defaults.FixMatch.threshold: ${vars.candidates.fixmatch.${vars.trial}}
