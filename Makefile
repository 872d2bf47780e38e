PYTHON ?= python3
BIN := .venv/bin
LOWEST := .venv/lowest
# Modules are compiled when first imported, and the processes that tests start must find them so.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: run test lowest installs

run: .venv/installed
	$(BIN)/python train.py model=linear data.alpha=2

test: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	OMP_NUM_THREADS=1 $(BIN)/pytest -q -n auto

# Installs the lower bounds in pyproject.toml and tries the commands. Torch is taken from .venv.
lowest: .venv/installed
	$(BIN)/python tests/installs.py lowest $(LOWEST)

# Installs the last commit as a wheel and from a git URL, each in a new venv, and tries the commands.
installs: .venv/installed
	env -u PYTHONPATH $(BIN)/python tests/installs.py wheel git

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --no-compile --constraint constraints.txt --editable '.[dev]'
	touch $@
