"""Opens a stored run, and tests, predicts with, measures or certifies it."""
