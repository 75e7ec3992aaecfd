# The paper's text, where it differs from the released code. Add it after a benchmark experiment:
#   fit --config experiments/cifar100_dual.yaml --config configs/paper_text.yaml
model:
  backbone:
    variant: original
vars:
  masks: per_image
  distance: softmax_l2
  cutout_size: ${vars.text_cutout_size}
