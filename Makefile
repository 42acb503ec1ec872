PYTHON ?= python3
PYTHONS ?= python3.11 python3.12 python3.13
SEEDS ?= 1000
FIRST_SEED ?= 0

VENV := .venv
BIN := $(VENV)/bin
INSTALL := $(BIN)/pip install --quiet --disable-pip-version-check --editable
PACKAGES := actors bench dsl journal starlark_host
# mypy and import-linter need the folders under their installed names.
LINKS := build/links

.PHONY: help install demo test lint test-install test-cluster test-stored-data
.PHONY: bench simulate soak bit-flips limits fuzz stored-data

help: ## This list
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "%-17s %s\n", $$1, $$2 }' Makefile

$(BIN)/cuebook: setup.cfg
	$(PYTHON) -m venv $(VENV)
	$(INSTALL) .
	touch $@

$(VENV)/installed: setup.cfg
	$(PYTHON) -m venv $(VENV)
	$(INSTALL) '.[dev]'
	touch $@

# Compiled here because tests start many processes, and Python may be set not to cache bytecode.
install: $(VENV)/installed ## Set up .venv with the developers' tools
	$(BIN)/python -m compileall -q $(PACKAGES)

demo: $(BIN)/cuebook ## Run a fan-out and a chart, kill them, and resume
	$(BIN)/python docs/examples/demo/demo.py

test: install ## The tests
	$(BIN)/pytest --quiet --numprocesses auto

lint: install ## ruff, strict mypy and import-linter
	mkdir -p $(LINKS)/cuebook
	for name in $(PACKAGES); do ln -sfn $(CURDIR)/$$name $(LINKS)/cuebook/$$name; done
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	MYPYPATH=$(LINKS) $(BIN)/mypy $(PACKAGES:%=-p cuebook.%)
	PYTHONPATH=$(LINKS) $(BIN)/lint-imports

test-install: install ## Install the last commit from a wheel and from git, and run it
	$(BIN)/pytest --quiet --numprocesses 2 -m install tests/project

test-cluster: install ## Ray on two nodes, in a network that has only loopback
	$(BIN)/python -m tests.support.isolation $(BIN)/pytest --quiet -m cluster tests/remote

bench: install ## The benchmark with its peers; BENCH="--suite all" passes options
	$(INSTALL) '.[bench]'
	bench/install-servers.sh build/peers
	PATH="$(CURDIR)/build/peers/bin:$$PATH" $(BIN)/cuebook bench $(BENCH)

simulate: install ## SEEDS runs of the deterministic simulation, from FIRST_SEED
	$(BIN)/python -m tests.simulation --first $(FIRST_SEED) --count $(SEEDS)

soak: install ## 1,000 SIGKILLs under mixed load
	$(BIN)/python -m tests.robustness.soak 1000

bit-flips: install ## Open stores that have had a bit flipped
	$(BIN)/python -m tests.robustness.bit_flips 500
	$(BIN)/python -m tests.robustness.bit_flips 500 --large

limits: install ## Time each refusal, and growth below the limits
	$(BIN)/python -m tests.robustness.refusals
	$(BIN)/python -m tests.robustness.growth

fuzz: install ## Fuzz each parser for two minutes
	$(BIN)/python -m tests.robustness.fuzz 120

stored-data: install ## Make the sample store again; only for a format that is not released
	$(BIN)/python -m tests.robustness.stored_data

test-stored-data: ## Open, replay and finish the sample store on each of PYTHONS
	set -e; for python in $(PYTHONS); do \
	  venv=build/venv-$$(basename $$python); \
	  $$python -m venv $$venv; \
	  $$venv/bin/pip install --quiet --disable-pip-version-check --editable . pytest pytest-timeout; \
	  $$venv/bin/pytest --quiet tests/robustness/test_stored_data.py; \
	done
