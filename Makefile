PYTHON ?= python3
VENV ?= .venv
DATA ?= ../shared/data
BIN := $(VENV)/bin
MNIST := $(DATA)/mnist

# The tests' processes share the cores, so BLAS's idle threads must sleep instead of spinning.
test versions combinations: export OPENBLAS_THREAD_TIMEOUT = 4

.PHONY: demo test versions lint benchmark combinations robustness

# The main job where the MNIST files are at hand, and the built-in examples elsewhere.
demo: $(VENV)/.base
ifneq ($(wildcard $(MNIST)/train-images-idx3-ubyte.gz),)
	mkdir -p build
	$(BIN)/logitlab fit $(MNIST)/train-images-idx3-ubyte.gz --target $(MNIST)/train-labels-idx1-ubyte.gz --lam 1 --standardize shared -o build/digits.logit
	$(BIN)/logitlab evaluate build/digits.logit $(MNIST)/t10k-images-idx3-ubyte.gz --target $(MNIST)/t10k-labels-idx1-ubyte.gz
else
	$(BIN)/logitlab demo
endif

test: $(VENV)/.dev
	LOGITLAB_DATA=$(DATA) $(BIN)/python -m pytest --numprocesses 2

# The tests again, with the lowest and the newest dependencies that pyproject.toml allows.
VERSIONS ?= lowest newest
versions: $(VENV)/.dev
	for kind in $(VERSIONS); do LOGITLAB_DATA=$(DATA) VENV=$(VENV) .ci/versions $$kind $(TESTS) || exit; done

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

benchmark: $(VENV)/.peers
	LOGITLAB_DATA=$(DATA) $(BIN)/python -m benchmarks $(ROWS)

combinations: $(VENV)/.dev
	COMBINATIONS=300 $(BIN)/python -m pytest --numprocesses 2 tests/api/test_combinations.py

robustness: $(VENV)/.dev
	$(BIN)/python -m benchmarks.robustness

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.base: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

$(VENV)/.dev $(VENV)/.peers: $(VENV)/.%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet uv
	$(BIN)/uv pip install --quiet --python $(BIN)/python --editable '.[$*]'
	touch $@
