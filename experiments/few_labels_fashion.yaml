# Six methods on Fashion-MNIST with 250 labels, each for the same 1,200 steps. Add --data.root FILE.npz.
experiments:
  - [configs/few_labels/fashion.yaml, configs/few_labels/supervised.yaml]
  - [configs/few_labels/fashion.yaml, configs/few_labels/dual.yaml]
  - [configs/few_labels/fashion.yaml, configs/few_labels/pi.yaml]
  - [configs/few_labels/fashion.yaml, configs/method/vat.yaml]
  - [configs/few_labels/fashion.yaml, configs/few_labels/mean_teacher.yaml]
  - [configs/few_labels/fashion.yaml, configs/few_labels/fixmatch.yaml]
seeds: [0, 1, 2]
