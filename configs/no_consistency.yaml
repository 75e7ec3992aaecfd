# The control for a consistency method: the same views of each image, without the consistency term.
model:
  regularizer:
    weight: 0.0
