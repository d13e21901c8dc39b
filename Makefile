PYTHON ?= python3
BIN := .venv/bin

.PHONY: setup demo test test-slow lint benchmark

setup: .venv/installed

demo: setup
	$(BIN)/sim fly examples/grasp.toml --report report.html

test: lint
	$(BIN)/pytest --numprocesses auto --dist worksteal -m 'not slow'

test-slow: .venv/installed-dev
	$(BIN)/pytest -m slow

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

benchmark: .venv/installed-dev
	$(BIN)/python -m tests.benchmarks

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/pip install --quiet --constraint constraints.txt --editable .
	touch $@

.venv/installed-dev: .venv/installed
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@
