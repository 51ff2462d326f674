PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin

.PHONY: lab test lint

lab: $(VENV)/installed-all
	$(BIN)/jupyter lab notebooks/quickstart.ipynb $(LAB_ARGS)

test: $(VENV)/installed-dev
	$(BIN)/pytest $(PYTEST_ARGS)

lint: $(VENV)/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(VENV)/installed-%: pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or later is needed. Name one: make PYTHON=python3.12 $(MAKECMDGOALS)")'
	test -x $(BIN)/pip || $(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --editable '.[$*]'
	touch $@
