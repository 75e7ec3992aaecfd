# The class's defaults are the settings of Tarvainen and Valpola.
model:
  regularizer:
    class_path: lit_alt.regularizers.MeanTeacher
