PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo kernels test lint docs smoke xopt

demo: .venv/installed
	$(BIN)/paratope fit examples/planets.csv

# Or else each of the tests' processes would compile them.
kernels: .venv/installed-dev
	$(BIN)/paratope compile

# Sorted by their number of tests, the slowest files would come last.
test: kernels
	$(BIN)/pytest -q --numprocesses 2 --dist loadfile --no-loadscope-reorder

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

xopt: .venv/installed-dev
	.ci/xopt

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/installed-dev: .venv/installed requirements-dev.txt
	$(BIN)/pip install --quiet --editable ".[app,dask,parquet,gest]" --requirement requirements-dev.txt
	touch $@
