# Each target first sets up what it needs, in $(VENV). The package is installed there as editable,
# because in this folder `import gpusort` finds the source before any installed copy.

PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
NATIVE := gpusort/_native.abi3.so

# Compile for this machine's cards alone, or for one card if it has none, which saves minutes.
LOCAL_ARCHS := $(shell nvidia-smi --query-gpu=compute_cap --format=csv,noheader 2>/dev/null \
	| awk '$$1 + 0 >= 7.5 { print $$1 }' | sort -u | paste -sd,)
export GPUSORT_CUDA_ARCHS ?= $(or $(LOCAL_ARCHS),90)

SETTINGS := $(GPUSORT_CUDA_ARCHS) $(GPUSORT_WERROR) $(NVCC_PREPEND_FLAGS) $(NVCC_APPEND_FLAGS)
SOURCES := $(shell find csrc kernels -type f) setup.py tools/requirements.py tools/toolchain.py

STANDIN = $(MAKE) --no-print-directory --jobs=$(shell nproc) --file=tests/standin/Makefile \
	PYTHON=$(BIN)/python

.PHONY: demo test test-gpu test-standin standin coverage lint install clean FORCE

demo: install
	$(BIN)/gpusort bench sort --functions sort --dtypes float32 --only round-trip --sizes 2^10,2^16,2^20,2^23

test: $(if $(LOCAL_ARCHS),test-gpu,test-standin)

test-gpu: install
	GPUSORT_REQUIRE_GPU=1 $(BIN)/python -m pytest $(PYTEST_ARGS)

# The same suite with no GPU: the kernels run on the CPU.
test-standin: standin
	$(STANDIN) test

standin: install
	$(STANDIN) build

coverage: install
	find build -name '*.gcda' -delete
	$(STANDIN) FLAVOUR=coverage test
	$(BIN)/gcovr --filter=kernels/ --merge-lines --fail-under-line=90 \
		--gcov-suspicious-hits-threshold=0 build/standin/coverage

lint: install $(VENV)/lint.done
	$(BIN)/python -m tools.lint

install: $(VENV)/install.done $(NATIVE)

clean:
	rm -rf build $(NATIVE) *.egg-info

$(VENV)/tools.done: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet 'pip>=25.1' 'setuptools>=77'
	$(BIN)/python -m pip install --quiet --group test $(PINS) $$($(BIN)/python tools/toolchain.py)
	touch $@

$(VENV)/install.done: $(VENV)/tools.done | build/settings
	$(BIN)/python -m pip install --quiet --no-build-isolation --editable . $(PINS)
	touch $@

$(VENV)/lint.done: $(VENV)/tools.done
	$(BIN)/python -m pip install --quiet --group lint
	touch $@

# Rewritten only when the settings change, which then rebuilds the module.
build/settings: FORCE
	@mkdir -p build
	@echo '$(SETTINGS)' | cmp -s - $@ || echo '$(SETTINGS)' > $@

$(NATIVE): $(SOURCES) build/settings | $(VENV)/install.done
	$(BIN)/python setup.py --quiet build_ext --inplace --force
	touch $@
