name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

jobs:
  check:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - run: .ci/run

  floors:
    name: The oldest PyTorch, Lightning and OmegaConf
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - name: Install the lower bounds of pyproject.toml, and the pins for all else
        run: |
          grep -oE '"(torch|torchvision|lightning|omegaconf)>=[0-9.]+' pyproject.toml | tr -d '"' | sed 's/>=/==/' > floors.txt
          grep -vE '^(torch|torchvision|(pytorch-)?lightning|omegaconf|sympy|mpmath)==' constraints.txt >> floors.txt
          pip install --quiet --constraint floors.txt --editable '.[dev]'
      - run: python -m pytest
