model:
  regularizer:
    class_path: lit_alt.regularizers.VAT
    init_args:
      radius: ${vars.vat_radius}
