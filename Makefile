# Needs only make and Python 3.11 or later. PYTHON=... chooses the interpreter, and ARGS=... goes to the demo or pytest.

NEW_ENOUGH := import sys; sys.exit(sys.version_info < (3, 11))
PYTHON ?= $(shell for p in python3 python3.14 python3.13 python3.12 python3.11 python; do \
	$$p -c '$(NEW_ENOUGH)' 2>/dev/null && echo $$p && break; done)
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check --no-compile --no-deps
UV ?= $(BIN)/uv
COMPILE := $(UV) pip compile --quiet --universal --python-version 3.11 --generate-hashes --no-header --no-annotate

# Packages are compiled at their first import, and without that cache every command would start three times as slowly.
unexport PYTHONDONTWRITEBYTECODE

EMITTERS := tests/emitters/programs

.PHONY: demo test frameworks emitters lint docs surface faults bench lock

demo: .venv/.runtime
	$(BIN)/papayya demo $(ARGS)

# On every core. ARGS="-n 0" runs the tests in one process.
test: .venv/.dev
	$(BIN)/pytest -n logical $(ARGS)

# The tests with real frameworks and provider clients, in an environment of their own.
frameworks: .venv/frameworks/.done
	.venv/frameworks/bin/pytest -p no:schemathesis tests/frameworks $(ARGS)

# The tests with real OpenTelemetry emitters, in the same environment and under Node.
emitters: .venv/frameworks/.done $(EMITTERS)/node_modules/.package-lock.json
	.venv/frameworks/bin/pytest -p no:schemathesis tests/emitters $(ARGS)

$(EMITTERS)/node_modules/.package-lock.json: $(EMITTERS)/package-lock.json
	npm ci --prefix $(EMITTERS) --no-audit --no-fund --ignore-scripts --loglevel error

lint: .venv/.dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/python manage.py makemigrations --check --dry-run
	$(BIN)/python -m pip check

docs: .venv/.dev
	$(BIN)/python -m tests.docs.reference

# Run at a release only: from then on, a test fails if anything in the list is removed.
surface: .venv/.dev
	$(BIN)/python -m tests.surface.listing

faults: .venv/.dev
	$(BIN)/python -m tests.faults $(ARGS)

bench: .venv/.dev
	$(BIN)/python -m tests.benchmarks $(ARGS)

# Keeps every pin that still fits pyproject.toml. ARGS=--upgrade moves them all.
lock: $(filter $(BIN)/uv,$(UV))
	$(COMPILE) $(ARGS) pyproject.toml --group dev -o requirements/dev.txt
	$(COMPILE) pyproject.toml -c requirements/dev.txt -o requirements/runtime.txt
	$(COMPILE) $(ARGS) requirements/frameworks.in -c requirements/dev.txt -o requirements/frameworks.txt

.venv/.runtime: pyproject.toml requirements/runtime.txt requirements/dev.txt
	@$(or $(PYTHON),false) -c '$(NEW_ENOUGH)' || \
		{ echo "Papayya needs Python 3.11 or later. Install it, or name it: make PYTHON=/path/to/python"; exit 2; }
	@echo "Creating .venv, which takes a moment the first time."
	$(PYTHON) -m venv --clear .venv
	$(INSTALL) --require-hashes -r requirements/runtime.txt
	$(INSTALL) --editable .
	@touch $@

.venv/.dev: .venv/.runtime
	$(INSTALL) --require-hashes -r requirements/dev.txt
	@touch $@

# uv takes seconds over these, where pip takes minutes.
.venv/frameworks/.done: .venv/.runtime requirements/frameworks.txt | $(filter $(BIN)/uv,$(UV))
	$(UV) venv --quiet --clear --python $(BIN)/python $(@D)
	$(UV) pip install --quiet --python $(@D) --require-hashes -r requirements/dev.txt -r requirements/frameworks.txt
	$(UV) pip install --quiet --python $(@D) --no-deps --editable .
	@touch $@

$(BIN)/uv:
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(INSTALL) uv
