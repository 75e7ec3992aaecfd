# The quick part of `python bootstrap.py lint`. The tools come from the active environment, so
# their versions are CI's.
repos:
  - repo: local
    hooks:
      - id: ruff-check
        name: ruff check
        entry: ruff check --fix --force-exclude
        language: system
        types: [python]
      - id: ruff-format
        name: ruff format
        entry: ruff format --force-exclude
        language: system
        types_or: [python, markdown]
      - id: lint-imports
        name: imports point down the layers
        entry: lint-imports
        language: system
        files: ^(lit_alt/.*\.py|pyproject\.toml)$
        pass_filenames: false
