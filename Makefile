PYTHON ?= python3
PORT ?= 9092
BIN := $(CURDIR)/.venv/bin
LOWEST := $(CURDIR)/build/lowest
TESTS ?= --numprocesses 2 --dist loadfile
export PATH := $(BIN):$(PATH)

.PHONY: demo test lint faults lowest kafka

demo: .venv/installed
	$(BIN)/streamfilter demo

# The service's tests mostly wait on time-outs, so two workers pay even on one core.
test: lint
	$(BIN)/pytest --numprocesses 2 --dist loadfile

lint: .venv/dev-installed
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

faults: .venv/dev-installed
	FAULTS=full $(BIN)/pytest $(addprefix tests/service/,test_faults.py test_mqtt.py test_several_inputs.py)

# The tests, with each dependency at the lowest version that pyproject.toml allows.
lowest:
	$(PYTHON) -m venv --clear $(LOWEST)
	sed -nE 's/^[^"]*"([a-z0-9-]+)(\[.*\])?>=([0-9.]+).*/\1==\3/p' pyproject.toml > $(LOWEST)/pins.txt
	$(LOWEST)/bin/pip install --quiet --disable-pip-version-check -c $(LOWEST)/pins.txt -e '.[fast,dev]'
	PATH=$(LOWEST)/bin:$$PATH $(LOWEST)/bin/pytest $(TESTS)

kafka: .venv/installed
	@exec $(BIN)/python -m tests.broker $(PORT)

.venv/installed: pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Python 3.11 or later is needed: set PYTHON to one.")'
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --disable-pip-version-check -c constraints.txt -e '.[fast]'
	@touch $@

.venv/dev-installed: .venv/installed
	$(BIN)/pip install --quiet --disable-pip-version-check -c constraints.txt -e '.[fast,dev]'
	@touch $@
