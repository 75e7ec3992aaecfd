data:
  class_path: lit_alt.data.Custom
vars:
  cutout_size: null  # Half of data.image_size.
  text_cutout_size: null
  vat_radius: 2.0  # A starting point for 32 x 32 pixels: see docs/methods.md.
