PYTHON ?= python3
# Another PyTorch can be named here, such as TORCH="torch==2.13.0".
TORCH ?= torch
BIN := .venv/bin

.PHONY: demo test quality format

demo: .venv/.installed
	$(BIN)/gaze-vit demo

test: .venv/.installed-dev
	OMP_NUM_THREADS=1 $(BIN)/pytest -q --numprocesses 2 --dist loadfile

quality: .venv/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

format: .venv/.installed-dev
	$(BIN)/ruff format .
	$(BIN)/ruff check --fix .

.venv/.installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet $(TORCH) -e .
	touch $@

.venv/.installed-dev: .venv/.installed
	$(BIN)/pip install --quiet -e ".[dev]"
	touch $@
