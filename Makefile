PYTHON ?= python3
BIN := .venv/$(if $(filter Windows_NT,$(OS)),Scripts,bin)
PIP := $(BIN)/python -m pip --disable-pip-version-check --quiet
LOCK := requirements/lock.txt
PYTEST_ARGS ?=

.PHONY: demo test check full lock

demo: .venv/base.stamp
	@$(BIN)/twosided demo

test: .venv/test.stamp
	@$(BIN)/python -m compileall -q src  # Many tests start a process, which may be told not to keep bytecode.
	$(BIN)/python -m pytest -n 3 --dist worksteal $(PYTEST_ARGS)

check: full
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Every Python package that the tests and checks use, except torch.
full: .venv/full.stamp

# Needs uv.
lock:
	uv pip compile --quiet --universal --python-version 3.11 --no-header --no-annotate pyproject.toml \
		--group test --group full --extra litellm --extra dask --extra parquet --output-file $(LOCK)

.venv/pyvenv.cfg:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "twosided needs Python 3.11 or newer: make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv

.venv/base.stamp: pyproject.toml $(LOCK) | .venv/pyvenv.cfg
	$(PIP) install --constraint $(LOCK) --editable .
	@touch $@

# Dependency groups need a newer pip than Python 3.11 brings.
.venv/test.stamp: .venv/base.stamp
	$(PIP) install 'pip>=25.1'
	$(PIP) install --constraint $(LOCK) --group test
	@touch $@

.venv/full.stamp: .venv/test.stamp
	$(PIP) install --requirement $(LOCK)
	@touch $@
