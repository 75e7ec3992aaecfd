# Sharpness-aware minimization around the SGD of recipe.yaml. Another class starts from its own
# defaults, so the recipe's arguments are repeated here.
model:
  optimizer:
    class_path: lit_alt.optimizers.SAM
    init_args:
      radius: 0.05
      lr: ${oc.select:vars.sam_lr,0.1}
      momentum: 0.9
      nesterov: true
      weight_decay: 5.0e-4
