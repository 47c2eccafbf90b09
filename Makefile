PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/$(if $(filter Windows_NT,$(OS)),Scripts,bin)

.PHONY: demo test saved-results lint docs bench replicate

demo: $(VENV)/.core
	$(BIN)/trueup demo

# `make test COVERAGE=1` also prints branch coverage.
# Many tests start a new Python. Where PYTHONDONTWRITEBYTECODE is set, each would otherwise compile the source again.
test: $(VENV)/.all
	$(BIN)/python -m compileall -q src
	$(BIN)/python -m pytest -n auto --maxprocesses 4 --dist worksteal $(if $(COVERAGE),--cov --cov-report=term)

# This rewrites the results that fresh runs are compared with. Read the diff before you commit it.
saved-results: $(VENV)/.all
	TRUEUP_REWRITE_SAVED_RESULTS=1 $(BIN)/python -m pytest --quiet tests/released/test_saved_results.py -k fresh_run

lint: $(VENV)/.all
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: $(VENV)/.core
	$(BIN)/python -m trueup.checks.manual docs/checks.md
	$(BIN)/python -m trueup.api.schema docs/schema
	$(BIN)/python -m trueup.api.reference docs/python.md

bench: $(VENV)/.all
	$(BIN)/python benchmarks/speed.py $(if $(DATA),--telco "$(DATA)/telco.csv") $(FLAGS)

replicate: $(VENV)/.all
	$(BIN)/python studies/replicate.py "$(or $(DATA),$(error Name the folder with the three tables: make replicate DATA=...))" $(FLAGS)

$(VENV)/pyvenv.cfg:
	@$(PYTHON) -c 'import sys; sys.exit(0 if sys.version_info >= (3, 11) else "trueup needs Python 3.11 or later: make PYTHON=python3.11")'
	$(PYTHON) -m venv $(VENV)

$(VENV)/.core: pyproject.toml | $(VENV)/pyvenv.cfg
	$(BIN)/python -m pip install --quiet -e .
	@touch $@

$(VENV)/.all: pyproject.toml | $(VENV)/pyvenv.cfg
	$(BIN)/python -m pip install --quiet -e ".[study,dask,db,skops,test,lint]"
	@touch $@ $(VENV)/.core
