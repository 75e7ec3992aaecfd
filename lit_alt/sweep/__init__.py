"""A grid of runs, and the ways to launch it."""
