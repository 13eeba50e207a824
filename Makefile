PYTHON ?= python3
BIN := .venv/bin

.PHONY: setup demo test wheel-test speed benchmarks

setup: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@

demo: setup
	$(BIN)/rlb sweep algo=random,reinforce_baseline,ppo env=CartPole-v1 steps=100_000 seeds=3

test: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/pytest --quiet --numprocesses auto --maxprocesses 4

wheel-test: setup
	bash .ci/check-wheel

speed: setup
	$(BIN)/python benchmarks/speed.py
	$(BIN)/python benchmarks/footprint.py

benchmarks: setup
	PATH="$(CURDIR)/$(BIN):$$PATH" bash benchmarks/learning.sh
