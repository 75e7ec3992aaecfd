data:
  class_path: lit_alt.data.SVHN
vars:
  cutout_size: 20
  text_cutout_size: 20
  vat_radius: 7.0  # The 3.5 of Miyato et al., whose pixels span half the range.
