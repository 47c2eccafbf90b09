name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  ci:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: bash .ci/run

  # Tests that need POSIX signals, a PostgreSQL server or a browser skip where those are absent.
  other-systems:
    strategy:
      fail-fast: false
      matrix:
        os: [windows-latest, macos-latest]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - name: Install OpenMP, which LightGBM and XGBoost need
        if: runner.os == 'macOS'
        run: brew install libomp
      - run: python -m pip install ".[study,dask,db,skops,test]"
      - name: Run the demo, in the system's own text encoding
        run: trueup demo
        working-directory: ${{ runner.temp }}
      - run: python -m pytest -n auto --maxprocesses 4
        env:
          # Some tests read and write their own files without naming an encoding.
          PYTHONUTF8: "1"
