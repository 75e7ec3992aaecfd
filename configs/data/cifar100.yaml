data:
  class_path: lit_alt.data.CIFAR100
vars:
  cutout_size: 16
  text_cutout_size: 8
  vat_radius: 2.0  # A starting point: see docs/methods.md.
