data:
  class_path: lit_alt.data.CIFAR10
vars:
  cutout_size: 16
  text_cutout_size: 16
  vat_radius: 2.0  # A starting point: see docs/methods.md.
