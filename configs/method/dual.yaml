model:
  regularizer:
    class_path: lit_alt.regularizers.DualCutout
    init_args:
      size: ${vars.cutout_size}
      weight: ${oc.select:vars.method_defaults.DualCutout.weight,0.1}
      distance: ${vars.distance}
      masks: ${vars.masks}
