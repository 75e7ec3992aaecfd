"""Stored runs: their folders, and what makes two of them one experiment."""
