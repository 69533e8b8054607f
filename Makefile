PYTHON ?= python3
BIN := .venv/bin
OLDEST := .venv-oldest
TEST_PROCESSES ?= 3
# Tests and benchmarks start many processes, each of which would otherwise compile the source again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-oldest lint quick benchmark

demo: .venv/installed
	$(BIN)/streamlearn train data_samples/train.vw -q ua -f .venv/demo.model
	$(BIN)/streamlearn predict data_samples/new.vw -i .venv/demo.model

test: lint
	$(BIN)/pytest -q -n $(TEST_PROCESSES)

test-oldest: $(OLDEST)/installed
	STREAMLEARN_CACHE="$(CURDIR)/$(OLDEST)/kernels" $(OLDEST)/bin/pytest -q -n $(TEST_PROCESSES)

quick: lint
	$(BIN)/pytest -q -n $(TEST_PROCESSES) -m "not slow"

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

# Prints each `name>=version` among the dependencies and extras as `name==version`.
define PRINT_MINIMUMS
import tomllib
with open("pyproject.toml", "rb") as file:
    project = tomllib.load(file)["project"]
for group in [project["dependencies"], *project["optional-dependencies"].values()]:
    for requirement in group:
        if ">=" in requirement:
            print(requirement.replace(">=", "=="))
endef

$(OLDEST)/installed: export PRINT_MINIMUMS := $(PRINT_MINIMUMS)
$(OLDEST)/installed: pyproject.toml
	$(PYTHON) -m venv --clear $(OLDEST)
	$(OLDEST)/bin/python -c "$$PRINT_MINIMUMS" > $(OLDEST)/minimums.txt
	$(OLDEST)/bin/pip install -q --only-binary :all: -r $(OLDEST)/minimums.txt -e ".[test]"
	touch $@
