# Evaluates and saves a moving average of the weights, over about the last 1 / (1 - decay) steps.
# For a run of under 5,000 steps, lower the decay, as with --vars.ema_decay 0.99.
trainer:
  callbacks+:
    - class_path: lightning.pytorch.callbacks.EMAWeightAveraging
      init_args:
        decay: ${oc.select:vars.ema_decay,0.999}
        use_buffers: true
