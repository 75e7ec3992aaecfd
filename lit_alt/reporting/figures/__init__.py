"""Figures, drawn with matplotlib: for the pages, and as files for a paper."""
