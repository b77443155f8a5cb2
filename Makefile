PYTHON ?= python3
BIN := .venv/bin

.PHONY: run test test-all lint docs bench

run: .venv/has-run  ## Serve. Pass options as ARGS="--config F".
	$(BIN)/cascadegate serve $(ARGS)

test: .venv/has-dev  ## The quick tests, which need no model and no other server.
	$(BIN)/pytest -n auto $(ARGS)

test-all: .venv/has-dev  ## The long simulations and the embedded models too.
	$(BIN)/pytest -n 2 -m "not integration" $(ARGS)

lint: .venv/has-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

docs: .venv/has-dev  ## Rewrite the generated parts of the reference pages.
	$(BIN)/python docs/generate.py

bench: .venv/has-run  ## Overhead beside the peers. It needs Node, nginx and wrk.
	benchmarks/install-peers
	$(BIN)/python -m benchmarks.overhead $(ARGS)

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or newer is needed: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv

.venv/has-run: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable .
	@touch $@

.venv/has-dev: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable ".[dev,postgres]"
	@touch $@ .venv/has-run
