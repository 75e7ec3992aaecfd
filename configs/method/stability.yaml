model:
  regularizer:
    class_path: lit_alt.regularizers.Stability
