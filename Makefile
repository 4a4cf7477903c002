PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test check bench

demo: .venv/with-image
	@$(BIN)/jupyflow demo

test: .venv/with-dev
	$(BIN)/pytest

check: .venv/with-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/with-bench
	$(BIN)/python -m benchmarks $(ONLY)

$(BIN)/python:
	$(PYTHON) -m venv .venv

# Each extra is installed once, and again when the dependencies change.
.venv/with-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[$*]"
	@touch $@
