# Each target first sets up what it needs, in $(VENV). The package is installed there as editable,
# because in this folder `import gpusort` finds the source before any installed copy.

PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
NATIVE := gpusort/_native.abi3.so

# Compile for this machine's cards alone, or for one card if it has none, which saves minutes.
LOCAL_ARCHS := $(shell $(PYTHON) -m tools.architectures)
export GPUSORT_CUDA_ARCHS ?= $(if $(LOCAL_ARCHS),native,90)

SETTINGS := $(GPUSORT_CUDA_ARCHS) $(GPUSORT_WERROR) $(NVCC_PREPEND_FLAGS) $(NVCC_APPEND_FLAGS)
SOURCES := $(shell find csrc kernels -type f) setup.py \
	$(patsubst %,tools/%.py,architectures extension requirements toolchain)

STANDIN = $(MAKE) --no-print-directory --jobs=$(shell nproc) --file=tests/standin/Makefile \
	PYTHON=$(BIN)/python

.PHONY: demo test test-gpu test-standin standin coverage lint install wheel check-arm clean FORCE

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

# WHEEL_PYTHONS are those on which it is tried.
WHEEL_ARCHS ?= all
wheel: $(VENV)-wheel/tools.done
	GPUSORT_CUDA_ARCHS=$(WHEEL_ARCHS) $(VENV)-wheel/bin/python -m tools.wheel $(WHEEL_PYTHONS)

# Compiles csrc/ for 64-bit Arm, with a cross compiler.
ARM_CC ?= aarch64-linux-gnu-gcc
check-arm: $(VENV)/tools.done
	@options=$$($(BIN)/python -c 'from tools import toolchain; print(*toolchain.c_options())') && \
		find csrc -name '*.c' | xargs -n1 $(ARM_CC) $$options -O1 -Werror -c -o /dev/null

clean:
	rm -rf dist build $(NATIVE) *.egg-info

$(VENV)/tools.done: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet 'pip>=25.1' 'setuptools>=77'
	$(BIN)/python -m pip install --quiet --group test $(PINS) $$($(BIN)/python -m tools.toolchain)
	touch $@

$(VENV)/install.done: $(VENV)/tools.done | build/settings
	$(BIN)/python -m pip install --quiet --no-build-isolation --editable . $(PINS)
	touch $@

$(VENV)/lint.done: $(VENV)/tools.done
	$(BIN)/python -m pip install --quiet --group lint
	touch $@

$(VENV)-wheel/tools.done: pyproject.toml
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/python -m pip install --quiet 'pip>=25.1'
	$(@D)/bin/python -m pip install --quiet --group wheel
	touch $@

# Rewritten only when the settings change, which then rebuilds the module.
build/settings: FORCE
	@mkdir -p build
	@echo '$(SETTINGS)' | cmp -s - $@ || echo '$(SETTINGS)' > $@

$(NATIVE): $(SOURCES) build/settings | $(VENV)/install.done
	$(BIN)/python setup.py --quiet build_ext --inplace --force
	touch $@
