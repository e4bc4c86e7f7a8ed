# make study NAME=joint_se [DATA=dir] [PROFILE=demo] [ENGINE=slurm] [CHANGED_CODE=reuse] [ARGS="--set runs=3"]

PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed

# Values reach the shell as quoted variables, so a path may hold spaces and quotes. They count only when typed on the
# command line: NAME, DATA and PROFILE are too common in an environment. An empty DATA is passed on, and refused.
given = $(filter command line,$(origin $1))
option = $(if $(call given,$1),$2 "$$$1")
STUDY = $(if $(call given,NAME),"$$NAME",$(error Name the study, as in: make $@ NAME=joint_se)) \
	$(call option,DATA,--data) $(call option,PROFILE,--profile) $(call option,ENGINE,--engine) \
	$(call option,CHANGED_CODE,--changed-code) $(if $(call given,ARGS),$(ARGS))

.PHONY: help install study tune ui test test-slow lint bench schema

help:
	@echo "make study NAME=joint_se [DATA=dir] [PROFILE=demo] [ENGINE=slurm]   train what is missing, and report"
	@echo "make tune NAME=search_attention [DATA=dir] ...                     search with Optuna"
	@echo "make ui [PORT=5000]                                                browse the runs in MLflow"
	@echo "make install | test | test-slow | lint | bench | schema"

install: $(INSTALLED)

$(INSTALLED): pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "ablation needs Python 3.11 or later: set PYTHON=")'
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable '.[dev]'
	@touch $@

study: $(INSTALLED)
	@$(BIN)/ablation run $(STUDY)

tune: $(INSTALLED)
	@$(BIN)/ablation tune $(STUDY)

ui: $(INSTALLED)
	@$(BIN)/ablation ui $(call option,PORT,--port) $(if $(call given,ARGS),$(ARGS))

test: $(INSTALLED)
	$(BIN)/pytest -n auto --maxprocesses 4 --dist loadfile -m 'not slow'

test-slow: $(INSTALLED)
	$(BIN)/pytest -n 2 --dist loadfile -m slow

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(INSTALLED)
	$(BIN)/python -m benchmarks $(ONLY)

schema: $(INSTALLED)
	$(BIN)/ablation schema > studies/study.schema.json
