"""Keeps each study's runs in results/, and makes the manual's tables and figures from them alone.

    python -m studies.results keep cutout_cifar10 runs/cutout_cifar10
    python -m studies.results publish

results/tables.yaml says what each table shows.
"""
