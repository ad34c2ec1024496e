PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt
SOURCE := $(wildcard console recovery examples client/recovery_client benchmarks) manage.py
WORKERS ?= 2
SEEDS ?= 1-10000
PYTEST := $(BIN)/pytest -q -n $(WORKERS) --dist worksteal
# Tests and drills start the command hundreds of times, and would compile it at each start.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: help demo drill stack screenshots test test-slow test-install soak bench lint format constraints record-surface

help:
	@echo "make demo         start the console with interrupted runs to recover"
	@echo "make drill        interrupt the monthly report at every boundary, and judge its recovery"
	@echo "make stack        the same on PostgreSQL, Redis, two web processes, two workers and beat"
	@echo "make screenshots  take the pictures in docs/images again"
	@echo "make test         run the tests on SQLite, then the services' tests on PostgreSQL"
	@echo "make test-slow    run the rest: live agents that are killed, axe on every page, the pages on PostgreSQL"
	@echo "make test-install install the wheel, the sdist and a git URL in clean environments, and use them"
	@echo "make soak         play 10,000 simulated histories, then kill real processes and fill a disk"
	@echo "make bench        measure against the targets; ONLY=name runs one benchmark"
	@echo "make lint         check style, types, layers and migrations"
	@echo "make format       fix what ruff can fix"
	@echo "make constraints  pin the newest versions that pyproject.toml allows"
	@echo "make record-surface  record this version's commands, API, formats and databases for the compatibility tests"

demo: .venv/installed-demo
	@$(BIN)/python -m examples.demo

drill: .venv/installed-demo
	@$(BIN)/recovery-console drill examples/monthly_report/drill.toml

stack: .venv/installed-dev
	@$(BIN)/python -m tests.stack

screenshots: .venv/installed-dev
	$(BIN)/python -m examples.demo.screenshot $(ONLY)

test: .venv/installed-dev
	$(PYTEST) -m 'not slow'
	$(PYTEST) -m 'not slow' --database=postgresql

test-slow: .venv/installed-dev
	$(PYTEST) -m slow
	$(PYTEST) -m slow --database=postgresql

test-install: .venv/installed-dev
	$(BIN)/python -m tests.install

soak: .venv/installed-dev
	$(BIN)/python -m tests.simulation --seeds $(SEEDS) --processes $(WORKERS)
	$(BIN)/python -m tests.faults

bench: .venv/installed-bench
	$(BIN)/python -m benchmarks $(ONLY)

# These load the settings, which must not reach the developer's own console.
lint: export RECOVERY_HOME := $(CURDIR)/.venv/lint-home
lint: export DATABASE_URL :=
lint: export REDIS_URL :=
lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy $(SOURCE)
	$(BIN)/lint-imports --no-logo
	$(BIN)/python manage.py check --fail-level WARNING
	$(BIN)/python manage.py makemigrations --check --dry-run

format: .venv/installed-dev
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .

record-surface: .venv/installed-dev
	$(BIN)/python -m tests.compatibility

# Resolved in an empty environment, so that nothing installed by hand is pinned.
constraints:
	$(PYTHON) -m venv --clear build/constraints
	build/constraints/bin/python -m pip install --quiet --disable-pip-version-check --editable '.[demo,dev,bench]' --editable client
	echo '# Written by `make constraints`.' > build/constraints/pins
	build/constraints/bin/python -m pip freeze --exclude-editable >> build/constraints/pins
	mv build/constraints/pins constraints.txt
	rm -r build/constraints

# Named after pip, which a half-made environment lacks.
$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or newer is needed: name one with PYTHON=python3.11")'
	$(PYTHON) -m venv .venv

.venv/installed-demo: pyproject.toml client/pyproject.toml constraints.txt | $(BIN)/pip
	@echo "Installing into .venv. The first time takes a minute or two."
	$(INSTALL) --editable '.[demo]' --editable client
	@touch $@

.venv/installed-dev: pyproject.toml client/pyproject.toml constraints.txt | $(BIN)/pip
	@echo "Installing into .venv. The first time takes a minute or two."
	$(INSTALL) --editable '.[demo,dev]' --editable client
	@touch $@ .venv/installed-demo

.venv/installed-bench: .venv/installed-dev
	$(INSTALL) --editable '.[bench]'
	@touch $@
