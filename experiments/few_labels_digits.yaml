# Six methods on the digits with 50 labels, each for the same 700 steps.
experiments:
  - [configs/few_labels/digits.yaml, configs/few_labels/supervised.yaml]
  - [configs/few_labels/digits.yaml, configs/few_labels/dual.yaml]
  - [configs/few_labels/digits.yaml, configs/few_labels/pi.yaml]
  - [configs/few_labels/digits.yaml, configs/method/vat.yaml]
  - [configs/few_labels/digits.yaml, configs/few_labels/mean_teacher.yaml]
  - [configs/few_labels/digits.yaml, configs/few_labels/fixmatch.yaml]
seeds: [0, 1, 2, 3, 4]
