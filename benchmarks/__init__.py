"""Timings. Run each as a module from the project's root, on a quiet machine."""
