PYTHON ?= python3
VENV ?= .venv
WORKERS ?= 3
BIN := $(VENV)/bin

.PHONY: demo test lint bench fuzz soak

demo: $(VENV)/.runtime
	$(BIN)/evlive serve demo

# Three workers suit two cores, since many tests wait for a daemon. A file's tests share its fixtures.
test: $(VENV)/.dev
	$(BIN)/pytest --numprocesses $(WORKERS) --dist loadfile

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# Needs a machine that is doing nothing else. Rewrites the tables in docs/performance.md.
bench: $(VENV)/.dev
	$(BIN)/python -m tests.bench

fuzz: $(VENV)/.dev
	$(BIN)/python -m tests.drivers.fuzz_files
	$(BIN)/python -m tests.service.fuzz_api

soak: $(VENV)/.dev
	$(BIN)/python -m tests.service.soak
	SOAK=1 FORK_COMMANDS=0 $(BIN)/pytest -m soak

$(BIN)/pip:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.runtime: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable .
	touch $@

# event-lads is the tests' oracle. Its own requirements would replace the torch chosen here.
$(VENV)/.dev: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable '.[dev]'
	$(BIN)/pip install --quiet --no-deps event-lads==0.1
	touch $@ $(VENV)/.runtime
