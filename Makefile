# Each target makes its own virtual environment on first use. It needs Python 3.11 or later.
PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint reports benchmark

demo: .venv/.has-glmlr
	$(BIN)/glmlr fit data/birthwt.csv "low ~ age + lwt + smoke + C(race)" --crosscheck --report birthwt.html

test: .venv/.has-test
	$(BIN)/pytest -q -n auto

lint: .venv/.has-test .venv/.has-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

reports: .venv/.has-glmlr
	$(BIN)/python reports/make.py

benchmark: .venv/.has-benchmark .venv-adelie/.has-adelie
	$(BIN)/python -m benchmarks $(ONLY)

# pip reads dependency groups from version 25.1 on.
.venv/.has-glmlr: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --upgrade "pip>=25.1"
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

.venv/.has-%: .venv/.has-glmlr
	$(BIN)/python -m pip install --quiet --editable ".[sklearn,dask]" --group $*
	touch $@

# adelie pins an older NumPy, so it lives apart.
.venv-adelie/.has-adelie:
	$(PYTHON) -m venv .venv-adelie
	.venv-adelie/bin/python -m pip install --quiet adelie
	touch $@
