PYTHON ?= python3
VENV ?= .venv
PIPELINE ?= en_core_web_sm

BIN := $(VENV)/bin
PIP := $(BIN)/python -m pip install --quiet --constraint constraints.txt
CONDA := $(firstword $(foreach client,micromamba mamba conda,$(shell command -v $(client))))

.PHONY: demo test lint docs floors lowest newest benchmark gpu setup pipeline peers

demo: setup
	$(BIN)/gtree demo

test: setup
	$(BIN)/pytest -q --numprocesses 2 --dist loadfile

lint: $(VENV)/.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports --no-cache
	$(BIN)/mypy

docs: $(VENV)/.installed
	$(BIN)/mkdocs build --strict
	$(BIN)/python docs/site/check.py

# Holds the ranges in pyproject.toml against both of their ends, each in an environment of its own.
EXTRAS := code,encoders,onnx,parquet,pictures,tensorboard
TEST_TOOLS := hypothesis pytest scikit-learn
QUICK_TESTS ?= tests/test_imports.py tests/cli tests/expressions tests/graph tests/io \
	tests/shipping tests/transforms tests/viz tests/datasets/test_sources.py tests/compiler/test_cpu.py \
	tests/compiler/test_compiled.py tests/nn/test_pretrained.py tests/nn/test_tree_lstm.py \
	tests/nn/test_word_embedding.py tests/tasks/parse tests/training/test_folder.py \
	tests/training/test_resume.py tests/training/test_run.py

floors: lowest newest

lowest newest: %: .venv-%/.resolved
	@touch .venv-$*/.installed  # So that setup adds the pipeline, but not the pinned versions.
	@$(MAKE) --no-print-directory setup VENV=.venv-$*
	@.venv-$*/bin/python -m pip list | grep -iE '^(numba|torch|transformers|typer) '
	NUMBA_CACHE_DIR=$(CURDIR)/.venv-$*/numba .venv-$*/bin/pytest -q $(QUICK_TESTS)

.venv-lowest/.resolved: UV = $(@D)/bin/uv pip install --quiet --python $(@D)
.venv-lowest/.resolved: pyproject.toml
	$(PYTHON) -m venv --clear $(@D)
	$(@D)/bin/python -m pip install --quiet uv
	$(UV) --resolution lowest-direct --editable ".[$(EXTRAS)]"
	@# spaCy may bring a newer typer-slim, whose files take the place of typer's.
	$(UV) --resolution lowest-direct --editable ".[$(EXTRAS)]" --reinstall-package typer
	$(UV) $(TEST_TOOLS)
	@touch $@

.venv-newest/.resolved: pyproject.toml
	$(PYTHON) -m venv --clear $(@D)
	$(@D)/bin/python -m pip install --quiet --editable ".[$(EXTRAS)]" $(TEST_TOOLS)
	@touch $@

benchmark: peers
	$(BIN)/python benchmarks/tree_lstm.py --chart docs/speed.svg
	$(BIN)/python benchmarks/own_cells.py
	$(BIN)/python benchmarks/default_layer.py
	$(BIN)/python benchmarks/small_calls.py
	$(BIN)/python benchmarks/crowded.py
	$(BIN)/python benchmarks/epoch.py
	$(BIN)/python benchmarks/shards.py
	$(BIN)/python benchmarks/scaling.py
	$(BIN)/python benchmarks/circuits.py
	$(BIN)/python benchmarks/share_subtrees.py
	OMP_NUM_THREADS=1 $(BIN)/python benchmarks/learned_tree.py
	TRITON_INTERPRET=1 $(BIN)/python benchmarks/gpu_kernels.py

# Runs in the Python at hand, whose torch, PyG and Triton suit its card. It needs no spaCy.
GPU_NEEDS := accelerate conllu filelock hypothesis numba pooch pytest rich safetensors scipy webencodings
GPU_FOLDERS := tests/compiler tests/devices tests/graph tests/nn tests/tasks tests/training
GPU_TESTS = $(sort $(shell grep -rlE --include='test_*.py' 'mark\.gpu|[( ](device|card)[,)]' $(GPU_FOLDERS)))
gpu: export PYTHONPATH := $(CURDIR)$(if $(PYTHONPATH),:$(PYTHONPATH))
gpu:
	@$(PYTHON) -c "import torch; raise SystemExit(0 if torch.cuda.is_available() else 'No GPU.')"
	@$(PYTHON) -c "$(GPU_NEEDS:%=import %;)" 2>/dev/null || $(PYTHON) -m pip install $(GPU_NEEDS)
	$(PYTHON) -m pytest -q -m gpu $(GPU_TESTS)
	$(PYTHON) benchmarks/tree_lstm.py --device cuda
	$(PYTHON) benchmarks/tree_lstm.py --device cuda --dtype bfloat16
	$(PYTHON) benchmarks/epoch.py --device cuda
	$(PYTHON) benchmarks/circuits.py --device cuda

# Without a pipeline the demo runs on stored parses, and the tests that parse are skipped.
setup: $(VENV)/.installed
	@$(MAKE) --no-print-directory pipeline || echo "Going on without $(PIPELINE)." >&2

pipeline: $(VENV)/.pipeline-$(PIPELINE)
	@$(if $(filter zh_%,$(PIPELINE)),$(PIP) spacy-pkuseg,true)

peers: $(VENV)/.installed
	$(PIP) dgl pytorch-tree-lstm

$(VENV)/.installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv $(VENV)
	$(PIP) --editable ".[dev]"
	@touch $@

# spaCy's pipelines are not on PyPI: take conda-forge's build, or else spaCy's own download.
$(VENV)/.pipeline-%: | $(VENV)/.installed
	@site=$$($(BIN)/python -c "import sysconfig; print(sysconfig.get_path('purelib'))"); \
	scratch=$$(mktemp -d); trap 'rm -rf "$$scratch"' EXIT; \
	if [ ! -d "$$site/$*" ] && [ -n "$(CONDA)" ]; then \
		echo "Installing $* from conda-forge"; \
		"$(CONDA)" create --quiet --yes --no-deps --prefix "$$scratch/env" \
			--override-channels --channel conda-forge "spacy-model-$*=3.8" && \
		find "$$scratch/env" -type d -name "$**" -prune -exec cp -RL {} "$$site" \; ; \
	fi; \
	[ -d "$$site/$*" ] || $(BIN)/python -m spacy download $*
	@touch $@
