PYTHON ?= python3
BIN := .venv/bin

.PHONY: setup physx demo test test-slow lint benchmark

setup: .venv/installed

physx: .venv/installed-physx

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

# ovphysx's pin takes packaging back to a version that pytest and Ray refuse. It runs with theirs.
.venv/installed-physx: .venv/installed
	$(BIN)/pip install --quiet --no-warn-conflicts --constraint constraints.txt --editable '.[physx]'
	$(BIN)/pip install --quiet --no-warn-conflicts --constraint constraints.txt --upgrade packaging
	touch $@
