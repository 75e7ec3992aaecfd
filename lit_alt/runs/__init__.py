"""Stored runs: their folders, what makes two of them one experiment, and their statistics."""
