PYTHON ?= python3
BIN := .venv/bin
# Tests and benchmarks start many processes, each of which would otherwise compile the source again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test lint quick benchmark

demo: .venv/installed
	$(BIN)/streamlearn train data_samples/train.vw -q ua -f .venv/demo.model
	$(BIN)/streamlearn predict data_samples/new.vw -i .venv/demo.model

test: lint
	$(BIN)/pytest -q -n 3

quick: lint
	$(BIN)/pytest -q -n 3 -m "not slow"

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports --no-cache
	@# Collecting the tests compiles the libraries' bytecode once, on the core that mypy leaves idle.
	$(BIN)/pytest --collect-only >/dev/null & $(BIN)/mypy && wait

benchmark: .venv/installed-bench
	$(BIN)/python -m benchmarks

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/python
	$(BIN)/pip install -q -e .
	touch $@

.venv/installed-%: pyproject.toml | $(BIN)/python
	$(BIN)/pip install -q --no-compile -e ".[$*]"
	touch $@
