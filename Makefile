PYTHON ?= python3.14
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --constraint constraints.txt --editable
OLDEST := $(CURDIR)/.venv/oldest
# Loaded after the oldest, for the functions that Python names, that one lacks, and we never call.
OWN_SQLITE = $(shell ldd `$(BIN)/python -c 'import _sqlite3; print(_sqlite3.__file__)'` \
	| awk '/libsqlite3/ { print $$3 }')
# The tests start hundreds of processes, and each would compile all that it imports.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: run test test-oldest lint

# Options go in ARGS, as in: make run ARGS="HalfCheetah-v5 --minutes 5"
run: .venv/installed
	@$(BIN)/redbutton run $(ARGS)

test: .venv/installed-dev
	$(BIN)/python -m pytest --numprocesses 3 --dist worksteal $(ARGS)

# The logs, under the oldest SQLite that we support.
test-oldest: .venv/installed-dev $(OLDEST)
	LD_PRELOAD="$(OLDEST)/lib/libsqlite3.so.0 $(OWN_SQLITE)" PYTHONPATH=$(CURDIR)/tests/oldest \
		$(MAKE) test ARGS="tests/data -k 'not test_every_order'"

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

.venv/installed: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) .
	touch $@

.venv/installed-dev: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) ".[dev]" --no-compile
	touch $@ .venv/installed

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info[:2] != (3, 14))' || \
		{ echo "redbutton needs Python 3.14; name it, as in: make run PYTHON=/path/to/python3.14" >&2; false; }
	$(PYTHON) -m venv .venv

$(OLDEST): | $(BIN)/pip
	micromamba create --yes --quiet --no-deps --prefix $(OLDEST) --channel conda-forge sqlite=3.34
