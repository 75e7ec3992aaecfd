model:
  regularizer:
    class_path: lit_alt.regularizers.VariationPenalty
    init_args:
      size: ${vars.cutout_size}
