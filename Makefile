PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint docs smoke

demo: .venv/installed
	$(BIN)/paratope fit examples/planets.csv

test: .venv/installed-dev
	$(BIN)/pytest -q --numprocesses 2 --dist loadfile

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: .venv/installed-dev
	$(BIN)/sphinx-build --quiet --fail-on-warning --fresh-env docs build/docs

smoke: smoke-lowest smoke-newest

smoke-%: .venv/installed-dev
	.ci/smoke $*

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/installed-dev: .venv/installed requirements-dev.txt
	$(BIN)/pip install --quiet --editable ".[dask,parquet,gest]" --requirement requirements-dev.txt
	touch $@
