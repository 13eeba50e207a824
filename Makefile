PYTHON ?= python3
BIN := .venv/bin
# These need an older MuJoCo than the rest, so they go in a folder of their own, for PYTHONPATH.
ROBOTICS := gymnasium-robotics==1.4.2 pettingzoo==1.28.0 mujoco==3.3.7

.PHONY: setup demo test test-slurm wheel-test regress gate-evidence speed benchmarks results

setup: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	$(BIN)/pip install --quiet --no-deps --upgrade --target .venv/robotics $(ROBOTICS)
	touch $@

demo: setup
	$(BIN)/rlb sweep algo=random,reinforce_baseline,ppo env=CartPole-v1 steps=100_000 seeds=3

test: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/pytest --quiet --numprocesses auto --maxprocesses 4

test-slurm: setup
	$(BIN)/pytest --quiet tests/slurm

wheel-test: setup
	bash .ci/check-wheel

regress: setup
	$(BIN)/rlb check results/baselines || { test $$? = 3 && echo 'Warning: some cells are inconclusive.'; }

gate-evidence: setup
	$(BIN)/python benchmarks/gate_errors.py
	$(BIN)/python benchmarks/planted_faults.py

speed: setup
	$(BIN)/python benchmarks/speed.py
	$(BIN)/python benchmarks/survey.py
	$(BIN)/python benchmarks/footprint.py
	$(BIN)/python benchmarks/scale.py

benchmarks: setup
	PATH="$(CURDIR)/$(BIN):$$PATH" bash benchmarks/learning.sh

results: setup
	$(BIN)/python benchmarks/rebuild_docs.py
