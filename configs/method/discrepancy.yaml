data:
  reference_size: 1000  # Not trained on. Give any run that you compare with the same.
model:
  regularizer:
    class_path: lit_alt.regularizers.DiscrepancyPenalty
