PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin

# A file's tests share a kernel, so each file goes whole to one worker.
PARALLEL := --numprocesses auto --maxprocesses 8 --dist loadfile
# These keep every core busy by themselves.
HEAVY := browser or real_model

RECORD_MODE ?= replay
RUN_IN_PLACE := $(BIN)/jupyter nbconvert --execute --inplace --coalesce-streams \
	--ExecutePreprocessor.record_timing=False --ExecutePreprocessor.store_widget_state=False

# Containers often set it, and then each kernel that a test starts compiles the package anew.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: lab check test lint bench extension kinds tutorials

# The root is this folder, so that the tutorials' links reach docs/.
lab: $(VENV)/installed-all
	JUPYTER_CONFIG_PATH="$(CURDIR)/binder/jupyter" $(BIN)/jupyter lab --ServerApp.root_dir=. notebooks/quickstart.ipynb $(LAB_ARGS)

check: lint
	$(BIN)/pytest $(PARALLEL) -m 'not ($(HEAVY) or install or slow)' $(PYTEST_ARGS)

test: $(VENV)/installed-dev
ifdef PYTEST_ARGS
	$(BIN)/pytest $(PYTEST_ARGS)
else
	$(BIN)/pytest $(PARALLEL) -m 'not ($(HEAVY))'
	$(BIN)/pytest -m '$(HEAVY)'
endif

lint: $(VENV)/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Installs each peer in an environment of its own, under benchmarks/.envs.
bench: $(VENV)/installed-dev
	$(BIN)/python benchmarks/run.py $(BENCH_ARGS)

# Rebuilds labextension/prebuilt, which is committed. Only this needs Node (20.19 or later).
extension:
	cd labextension && npm ci --ignore-scripts --no-audit --no-fund && npm run build

# Rewrites docs/kinds.md.
kinds: $(VENV)/installed-dev
	$(BIN)/python docs/kinds.py

# Runs the notebooks and saves their outputs: the tutorials from their recordings, the quickstart live.
tutorials: $(VENV)/installed-dev
	TELO_RECORD_MODE=$(RECORD_MODE) $(RUN_IN_PLACE) notebooks/[0-9]*.ipynb
	$(RUN_IN_PLACE) notebooks/quickstart.ipynb

# An editable install copies the extension, so a rebuilt one is installed again.
$(VENV)/installed-%: pyproject.toml labextension/prebuilt/package.json
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or later is needed. Name one: make PYTHON=python3.12 $(MAKECMDGOALS)")'
	test -x $(BIN)/pip || $(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --editable '.[$*]'
	touch $@
