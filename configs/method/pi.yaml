# The class's defaults are the settings of Laine and Aila.
model:
  regularizer:
    class_path: lit_alt.regularizers.PiModel
