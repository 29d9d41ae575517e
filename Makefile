PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --constraint constraints.txt --editable
OLDEST := $(CURDIR)/.venv/oldest

.PHONY: run test test-oldest lint

# Options go in ARGS, as in: make run ARGS="HalfCheetah-v5 --minutes 5"
run: .venv/installed
	@$(BIN)/redbutton run $(ARGS)

test: .venv/installed-dev
	$(BIN)/python -m pytest --numprocesses 2 --dist worksteal $(ARGS)

# The logs and the error messages, under the oldest SQLite and msgspec that we support.
test-oldest: .venv/installed-dev $(OLDEST)/python
	LD_PRELOAD=$(OLDEST)/lib/libsqlite3.so.0 PYTHONPATH=$(CURDIR)/tests/oldest:$(OLDEST)/python \
		$(MAKE) test ARGS="tests/data tests/supervisor/test_decoders.py \
		tests/app/test_plain_errors.py -k 'not test_every_order and not ctrl_c and not prints'"

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

.venv/installed: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) .
	touch $@

.venv/installed-dev: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) ".[dev]"
	touch $@ .venv/installed

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; (3, 11) <= sys.version_info < (3, 15) or sys.exit("redbutton needs Python 3.11 to 3.14; name one, as in: make run PYTHON=python3.13")'
	$(PYTHON) -m venv .venv

$(OLDEST)/python: | $(BIN)/pip
	micromamba create --yes --quiet --no-deps --prefix $(OLDEST) --channel conda-forge sqlite=3.34
	$(BIN)/python -m pip install --target $@ msgspec==0.19.0
