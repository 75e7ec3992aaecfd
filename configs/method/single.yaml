model:
  regularizer:
    class_path: lit_alt.regularizers.SingleCutout
    init_args:
      size: ${vars.cutout_size}
      masks: ${vars.masks}
