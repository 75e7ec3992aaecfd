# The quickest settings for the device at hand, whatever they do to rounding. Give it last.
model:
  fast_math: true  # On a CPU, bfloat16 if it has the instructions, or else Winograd's convolutions.
  compile: auto  # Only where the run is long enough to repay it.
