# The quickest settings for the device at hand, whatever they do to rounding. Give it last.
model:
  fast_math: true  # bfloat16 on a CPU that has instructions for it. A GPU has it by default.
  compile: auto  # Only where the run is long enough to repay it.
