extends: [../method/mean_teacher.yaml]
model:
  regularizer:
    weight: ${vars.teacher_weight}
    # Ten times faster than the published teacher, whose average is longer than these runs.
    ramp_decay: 0.9
    decay: 0.99
