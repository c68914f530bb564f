# Builds gpusort against the stand-in for a GPU, and runs the suite on it. The main Makefile calls
# this one from the root of the project, with PYTHON set to that of its environment.

# address: under AddressSanitizer and UBSan. plain: without them. coverage: counting lines.
FLAVOUR ?= address
HERE := tests/standin
OUT := build/standin

ask = $(shell $(PYTHON) -c 'from tools import toolchain; print(*toolchain.$(1)())')
C_OPTIONS := $(call ask,c_options)
CXX_OPTIONS := $(call ask,standin_options)
# The module never leaves this machine, and `native` turns each fmaf into one instruction.
OPTIONS := -g1 -fPIC -MMD -MP -march=native -ffp-contract=off $(if $(GPUSORT_WERROR),-Werror)
# Fibers have small stacks, with no guard page.
KERNEL_OPTIONS := -xc++ -include $(HERE)/simt/dialect.h -fvisibility=hidden -Wstack-usage=65536
# These two passes take about a third of the time to compile a kernel.
KERNEL_OPTIONS += -fno-gcse -fno-schedule-insns2
GUARDED := gs_pool_take_result gs_pool_take_workspace gs_sorter_launch gs_launch_pack_deltas \
	gs_pages_move gs_driver_has_device_files gs_driver_function
LIBRARIES := $(GUARDED:%=-Wl,--wrap=%) -lboost_context -ldl -lpthread

# Stack frames stay on the fibers' stacks, where newer compilers would move them to the heap.
address := -O2 -fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all \
	--param=asan-use-after-return=0
plain := -O2
coverage := -O1 --coverage
# To ThreadSanitizer all fibers are one thread, so it must not follow their calls.
thread := -O1 -fsanitize=thread --param=tsan-instrument-func-entry-exit=0

KERNELS := $(shell find kernels -name '*.cu')
RUNTIME := $(shell find csrc/runtime csrc/engine csrc/ops -name '*.c')
BINDING := $(wildcard csrc/python/*.c)
CUDA := $(wildcard $(HERE)/*.c)
objects = $(patsubst %,$(OUT)/$(1)/%.o,$(2))
# The scheduler takes much of a kernel's time, so it is never instrumented.
SIMT := $(call objects,simt,$(wildcard $(HERE)/simt/*.cpp))

MODULE := $(OUT)/$(FLAVOUR)/_native.abi3.so
CHECKS := $(OUT)/address/runtime_checks $(OUT)/thread/runtime_checks $(OUT)/address/simt_checks

# Older sanitizers cannot start under the wide address randomisation of recent kernels.
LAUNCHER := $(shell setarch --addr-no-randomize true 2>/dev/null && echo setarch --addr-no-randomize)
# NumPy throws C++ exceptions, which the sanitizer can only follow if it sees their library.
preload_address = $(foreach name,libasan.so libstdc++.so,$(shell $(CXX) -print-file-name=$(name)))

.PHONY: build test
.SECONDARY:
.DELETE_ON_ERROR:

build: $(MODULE) $(if $(filter address,$(FLAVOUR)),$(CHECKS))

# Python does not free everything at exit. A sanitizer's report must not be captured, since the
# process dies with it. Only a thread can end a test whose kernel loops for ever.
test: build
	PYTHONPATH=$(abspath $(HERE)/site) STANDIN_MODULE=$(abspath $(MODULE)) \
	ASAN_OPTIONS=detect_leaks=0:malloc_context_size=8:quarantine_size_mb=64 \
	UBSAN_OPTIONS=print_stacktrace=1 GPUSORT_REQUIRE_GPU=1 \
	GPUSORT_NUM_THREADS=2 OPENBLAS_NUM_THREADS=1 PYTHONDONTWRITEBYTECODE= \
	$(LAUNCHER) env -u CUDA_VISIBLE_DEVICES LD_PRELOAD='$(preload_$(FLAVOUR))' \
	$(PYTHON) -m pytest --capture=sys --numprocesses=auto --dist=worksteal \
		--timeout=240 --timeout-method=thread $(PYTEST_ARGS)

define rules_for
$(OUT)/$(1)/%.c.o: %.c $(HERE)/Makefile
	@mkdir -p $$(@D)
	@$(CC) $(C_OPTIONS) $(OPTIONS) $($(1)) -c $$< -o $$@

$(OUT)/$(1)/%.cu.o: %.cu $(HERE)/Makefile | $(SIMT)
	@mkdir -p $$(@D)
	@echo 'compiling $$< for the CPU ($(1))'
	@$(CXX) $(CXX_OPTIONS) $(OPTIONS) $(KERNEL_OPTIONS) $($(1)) -c $$< -o $$@

$(OUT)/$(1)/_native.abi3.so: $(call objects,$(1),$(KERNELS) $(RUNTIME) $(BINDING) $(CUDA)) $(SIMT)
	@$(CXX) $($(1)) -shared -Wl,-Bsymbolic $$^ $(LIBRARIES) -o $$@
endef
$(foreach flavour,address plain coverage thread,$(eval $(call rules_for,$(flavour))))

$(OUT)/simt/%.cpp.o: %.cpp $(HERE)/Makefile | $(OUT)/boost.found
	@mkdir -p $(@D)
	@$(CXX) $(CXX_OPTIONS) $(OPTIONS) -O3 -fno-trapping-math -fvisibility=hidden -c $< -o $@

$(OUT)/boost.found:
	@mkdir -p $(@D)
	@$(CXX) -E -xc++ -include boost/context/fiber.hpp /dev/null >$@ || { echo \
		"Running kernels on a CPU needs Boost.Context; install it, as with" \
		"'apt install libboost-context-dev' or 'dnf install boost-devel'."; exit 1; }

RUNTIME_CHECKS := $(RUNTIME) $(CUDA) $(HERE)/checks/runtime.c
# Of all the kernels, only the one that packs touches the host's memory.
PACKING := kernels/pack/deltas.cu
$(OUT)/address/runtime_checks: $(call objects,address,$(RUNTIME_CHECKS) $(KERNELS))
$(OUT)/thread/runtime_checks: $(call objects,thread,$(RUNTIME_CHECKS) $(PACKING)) \
	$(call objects,plain,$(filter-out $(PACKING),$(KERNELS)))
$(OUT)/address/simt_checks: \
	$(call objects,address,kernels/gpu.cu $(HERE)/devices.c $(HERE)/streams.c $(HERE)/checks/simt.cu)
%/runtime_checks: LIBRARIES += -Wl,--wrap=gs_unpack
$(CHECKS): $(SIMT)
	@$(CXX) $($(notdir $(@D))) $^ $(LIBRARIES) -o $@

-include $(shell find $(OUT) -name '*.d' 2>/dev/null)
