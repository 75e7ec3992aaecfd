# The quickest settings for the device at hand, whatever they do to rounding. Give it last.
model:
  # bfloat16 on a CPU that has instructions for it, or else Winograd's convolutions for AirbenchNet.
  fast_math: true
  compile: auto  # Only where the run is long enough to repay it.
