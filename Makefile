PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint requirements.lock --editable

.PHONY: install run test lint format bench chaos chaos-short fuzz docs migrations lock

install: .venv/installed

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml requirements.lock | $(BIN)/python
	$(INSTALL) '.[dev]'
	touch $@ .venv/runnable

# Without the tools for development, which are most of the download.
.venv/runnable: pyproject.toml requirements.lock | $(BIN)/python
	$(INSTALL) .
	touch $@

run: .venv/runnable
	$(BIN)/candor serve --demo $(ARGS)

test: install
	$(BIN)/python -m pytest --quiet --numprocesses 2 --dist loadfile -rs

lint: install
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/python manage.py makemigrations --check --dry-run --settings tests.settings

format: install
	$(BIN)/ruff check --fix --exit-zero --quiet
	$(BIN)/ruff format

bench: install
	$(BIN)/python -m benchmarks $(ARGS)

chaos: install
	$(BIN)/python -m pytest --quiet chaos --long $(ARGS)

chaos-short: install
	$(BIN)/python -m pytest --quiet chaos --numprocesses 2 --dist loadfile

# Atheris may need a compiler, so only this target installs it, and outside the environment.
FUZZ_SECONDS ?= 120
fuzz: install
	test -d .fuzz/tools || $(BIN)/python -m pip install --quiet --target .fuzz/tools atheris
	rm -rf .fuzz/faults
	for target in requests replies seals; do PYTHONPATH=.fuzz/tools $(BIN)/python -m chaos.fuzz $$target $(FUZZ_SECONDS) || exit; done
	! ls .fuzz/faults | grep .

docs: install
	$(BIN)/python -m tests.compatibility > docs/compatibility.md

# Until the first release, each app has one migration.
migrations: install
	rm -f */migrations/0*.py
	$(BIN)/python manage.py makemigrations --no-header --settings tests.settings

lock:
	uv pip compile pyproject.toml --all-extras --universal --python-version 3.11 --no-header --no-annotate --output-file requirements.lock --quiet
