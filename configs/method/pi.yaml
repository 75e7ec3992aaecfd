# The settings of Laine and Aila, unless the recipe's vars give others.
model:
  regularizer:
    class_path: lit_alt.regularizers.PiModel
    init_args:
      noise: ${oc.select:vars.input_noise,0.15}
