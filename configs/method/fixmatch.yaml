# Sohn et al. also have data.unlabelled_ratio 7, model.optimizer.lr 0.03 and weight averaging.
# Those keys belong to the recipe, so give them to every run that you compare.
# For their strong view, add --model.regularizer.strong_policy fixmatch.
model:
  regularizer:
    class_path: lit_alt.regularizers.FixMatch
    init_args:
      size: ${vars.cutout_size}
