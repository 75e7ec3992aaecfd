model:
  regularizer:
    class_path: lit_alt.regularizers.DualCutout
    init_args:
      size: ${vars.cutout_size}
      distance: ${vars.distance}
      masks: ${vars.masks}
