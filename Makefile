PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
PACKAGES := actors bench dsl journal starlark_host
# mypy and import-linter need the folders under their installed names.
LINKS := build/links

.PHONY: install demo test test-cluster lint bench simulate

install: $(VENV)/installed

$(VENV)/installed: setup.cfg
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --disable-pip-version-check --editable '.[dev]'
	touch $@

demo: install
	$(BIN)/python docs/examples/demo/demo.py

test: install
	$(BIN)/pytest --quiet --numprocesses auto

# Ray on a cluster of two nodes, in a network that has only loopback.
test-cluster: install
	$(BIN)/python -m tests.support.isolation $(BIN)/pytest --quiet -m cluster tests/remote

lint: install
	mkdir -p $(LINKS)/cuebook
	for name in $(PACKAGES); do ln -sfn $(CURDIR)/$$name $(LINKS)/cuebook/$$name; done
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	MYPYPATH=$(LINKS) $(BIN)/mypy $(PACKAGES:%=-p cuebook.%)
	PYTHONPATH=$(LINKS) $(BIN)/lint-imports

# Such as: make bench BENCH="--suite all --output build/bench"
bench: install
	$(BIN)/pip install --quiet --disable-pip-version-check --editable '.[bench]'
	bench/install-servers.sh build/peers
	PATH="$(CURDIR)/build/peers/bin:$$PATH" $(BIN)/cuebook bench $(BENCH)

SEEDS ?= 1000
FIRST_SEED ?= 0

simulate: install
	$(BIN)/python -m tests.simulation --first $(FIRST_SEED) --count $(SEEDS)

# The long forms of tests/robustness. docs/guarantees.md has their figures.
.PHONY: soak bit-flips limits fuzz stored-data test-stored-data

soak: install
	$(BIN)/python -m tests.robustness.soak 1000

bit-flips: install
	$(BIN)/python -m tests.robustness.bit_flips 500
	$(BIN)/python -m tests.robustness.bit_flips 500 --large

limits: install
	$(BIN)/python -m tests.robustness.refusals
	$(BIN)/python -m tests.robustness.growth

fuzz: install
	$(BIN)/python -m tests.robustness.fuzz 120

# Only for a format that has not been released: see docs/store-format.md.
stored-data: install
	$(BIN)/python -m tests.robustness.stored_data

PYTHONS ?= python3.11 python3.12 python3.13

test-stored-data:
	set -e; for python in $(PYTHONS); do \
	  venv=build/venv-$$(basename $$python); \
	  $$python -m venv $$venv; \
	  $$venv/bin/pip install --quiet --disable-pip-version-check --editable . pytest pytest-timeout; \
	  $$venv/bin/pytest --quiet tests/robustness/test_stored_data.py; \
	done
