# Each target needs only Python 3.11 or later, and installs what it uses into $(VENV).
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test lint bench docs catalogue

demo: $(VENV)/.package
	$(BIN)/polars-eval demo --folder build/demo

test: lint
	$(BIN)/python -m pytest $(ARGS)

lint: $(VENV)/.group-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(VENV)/.group-bench
	$(BIN)/python -m benchmarks $(ARGS)

docs: $(VENV)/.group-docs
	$(BIN)/mkdocs build --strict

catalogue: $(VENV)/.package
	$(BIN)/python scripts/catalogue_page.py > docs/catalogue.md

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

# Dependency groups need pip 25.1.
$(VENV)/.package: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet "pip>=25.1"
	$(BIN)/python -m pip install --quiet --editable ".[all]"
	touch $@

$(VENV)/.group-%: $(VENV)/.package
	$(BIN)/python -m pip install --quiet --group $*
	touch $@
