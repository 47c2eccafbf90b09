PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/$(if $(filter Windows_NT,$(OS)),Scripts,bin)

.PHONY: demo test lint docs bench replicate

demo: $(VENV)/.core
	$(BIN)/trueup demo

test: $(VENV)/.all
	$(BIN)/python -m pytest -n auto --maxprocesses 4

lint: $(VENV)/.all
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: $(VENV)/.core
	$(BIN)/python -m trueup.checks.manual docs/checks.md
	$(BIN)/python -m trueup.schema docs/schema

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
	$(BIN)/python -m pip install --quiet -e ".[study,dask,db,test,lint]"
	@touch $@ $(VENV)/.core
