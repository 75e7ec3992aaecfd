# The settings of Tarvainen and Valpola, unless the recipe's vars give others.
model:
  regularizer:
    class_path: lit_alt.regularizers.MeanTeacher
    init_args:
      noise: ${oc.select:vars.input_noise,0.15}
      decay: ${oc.select:vars.teacher_decay,0.999}
      ramp_decay: ${oc.select:vars.teacher_ramp_decay,0.99}
