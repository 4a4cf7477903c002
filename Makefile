PYTHON ?= python3
BIN := .venv/bin
SITE := $(BIN)/sphinx-build --quiet --fail-on-warning --fresh-env --conf-dir docs . build/site

.PHONY: demo lab test stress lowest check docs bench bundles

demo: .venv/with-image
	@$(BIN)/jupyflow demo

lab: .venv/with-all
	$(BIN)/jupyter lab notebooks

test: .venv/with-dev
	$(BIN)/pytest --numprocesses 2 --dist loadfile

stress: .venv/with-dev
	$(BIN)/pytest stress $(ONLY:%=-k %)

# Only the product's own dependencies are held down; the tools that test it are not.
lowest: .venv/with-dev
	$(BIN)/uv venv --quiet --clear --seed --python $(PYTHON) .venv/lowest
	$(BIN)/uv pip compile --quiet --python .venv/lowest --resolution lowest-direct --upgrade \
		--extra image --extra eeg --extra distributed -o .venv/lowest/versions.txt pyproject.toml
	$(BIN)/uv pip install --quiet --python .venv/lowest -c .venv/lowest/versions.txt -e ".[dev]"
	PATH="$(CURDIR)/.venv/lowest/bin:$$PATH" pytest --numprocesses 2 --dist loadfile $(ONLY:%=-k %)

check: .venv/with-dev labextension/node_modules
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	npm --prefix labextension run --silent check
	$(SITE)

docs: .venv/with-docs
	$(SITE)
	@echo "Open build/site/index.html"

bench: .venv/with-bench .venv/pyironflow/installed
	$(BIN)/python -m benchmarks $(ONLY)

# The bundles are committed, so only those who change the TypeScript need Node.js.
bundles: .venv/with-dev labextension/node_modules
	PATH="$(CURDIR)/$(BIN):$$PATH" npm --prefix labextension run --silent build

labextension/node_modules: labextension/package-lock.json
	npm --prefix labextension ci
	@touch $@

# The editor's peer pins another anywidget, so it gets an environment of its own.
.venv/pyironflow/installed: | $(BIN)/python
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/python -m pip install --quiet pyironflow==0.1.4 jupyterlab
	@touch $@

$(BIN)/python:
	$(PYTHON) -m venv .venv

# Each extra is installed once, and again when the dependencies or the plug-in change.
.venv/with-%: pyproject.toml labextension/prebuilt/sources.sha256 | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[$*]"
	@touch $@
