"""Searches for the box [0, t] in which one measure most exceeds another."""
