// Drives the engine on the stand-in, with no Python, for the sanitizers to watch.
// Usage: runtime_checks NAME. It exits with 0 if the check of that name passes.
#include "tests/standin/standin.h"

#include <pthread.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "csrc/ops/operations.h"
#include "csrc/ops/sort/sorter.h"
#include "csrc/runtime/pinning.h"
#include "csrc/runtime/result_pool.h"
#include "csrc/runtime/unpack.h"
#include "csrc/runtime/workers.h"

#define CHECK(condition) standin_require(condition, "failed: " #condition)
#define NO_LIMIT SIZE_MAX
#define TARGET(...) (&(gs_target){.max_budget_bytes = NO_LIMIT, __VA_ARGS__})

// Rows that each hold a shuffle of their own stretch of 0, 1, 2, ..., so the right answer is plain.
typedef struct {
    size_t row_count;
    size_t row_length; // A power of two.
    uint32_t *keys;
    uint32_t *result;
} problem;

static uint32_t key_at(const problem *p, size_t i) {
    return (uint32_t)(i - i % p->row_length + (i * 40503 + 7) % p->row_length);
}

static size_t size_of(const problem *p) {
    return p->row_count * p->row_length;
}

static problem make_problem(size_t row_count, size_t row_length) {
    const size_t bytes = row_count * row_length * sizeof(uint32_t);
    problem p = {row_count, row_length, gs_result_allocate(bytes, NULL),
                 gs_result_allocate(bytes, NULL)};
    for (size_t i = 0; i < size_of(&p); i++) {
        p.keys[i] = key_at(&p, i);
    }
    return p;
}

static void free_problem(const problem *p) {
    gs_result_free(p->keys);
    gs_result_free(p->result);
}

static bool is_untouched(const problem *p, const uint32_t *keys) {
    size_t i = 0;
    while (i < size_of(p) && keys[i] == key_at(p, i)) {
        i++;
    }
    return i == size_of(p);
}

static bool is_sorted(const problem *p, const uint32_t *keys) {
    size_t i = 0;
    while (i < size_of(p) && keys[i] == i) {
        i++;
    }
    return i == size_of(p);
}

static gs_view view_of(const problem *p, void *data) {
    gs_view view = {
        .data = data, .element_bytes = 4, .ndim = 2, .shape = {p->row_count, p->row_length}};
    gs_view_set_packed_strides(&view);
    return view;
}

// Each row of `view` is along its last dimension.
static gs_operand keys_on_host(gs_view view) {
    return (gs_operand){.is_given = true,
                        .is_on_host = true,
                        .has_codec = true,
                        .codec = gs_make_codec(GS_KEY_UNSIGNED, 4, false),
                        .item_bytes = 4,
                        .view = view,
                        .row_ndim = 1,
                        .row_dims = {(uint8_t)(view.ndim - 1)}};
}

static gs_request sort_request(const problem *p, gs_operand operands[2]) {
    static const gs_sort_options ascending = {0};
    operands[0] = keys_on_host(view_of(p, p->keys));
    operands[1] = keys_on_host(view_of(p, p->result));
    operands[1].is_sorted = p->row_count == 1;
    return (gs_request){.operation = &gs_sort_operation.base,
                        .options = &ascending,
                        .operands = operands,
                        .input_count = 1,
                        .result_count = 1,
                        .overwrites_input = p->keys == p->result,
                        .row_length = p->row_length};
}

static gs_status run(gs_request request, const gs_target *target) {
    gs_outcome outcome;
    return gs_request_run(&request, target, &outcome);
}

static gs_status sort(const problem *p, const gs_target *target) {
    gs_operand operands[2];
    return run(sort_request(p, operands), target);
}

// Runs any operation that goes from the keys to a new result.
static gs_status run_on_keys(const gs_operation *operation, const problem *p,
                             const gs_target *target) {
    gs_operand operands[2];
    gs_request request = sort_request(p, operands);
    request.operation = operation;
    operands[1].is_new = true;
    return run(request, target);
}

// Sorts one row, with itself as each of three value arrays.
static gs_status sort_by_key(const problem *p, const gs_target *target) {
    enum { COUNT = 4 };
    uint32_t *others = calloc((COUNT - 1) * p->row_length, sizeof *others);
    gs_operand operands[2 * COUNT];
    for (size_t i = 0; i < COUNT; i++) {
        const gs_view keys = view_of(p, p->keys);
        gs_operand *result = &operands[COUNT + i];
        *result = operands[i] = keys_on_host(gs_view_collapsed(&keys));
        result->view.data = (char *)(i + 1 < COUNT ? others + i * p->row_length : p->result);
        result->is_new = true;
    }
    const gs_status status = run((gs_request){.operation = &gs_sort_by_key_operation,
                                              .options = &(gs_sort_by_key_options){false},
                                              .operands = operands,
                                              .input_count = COUNT,
                                              .result_count = COUNT},
                                 target);
    for (size_t i = 0; status == GS_OK && i + 1 < COUNT; i++) {
        CHECK(is_sorted(p, others + i * p->row_length));
    }
    free(others);
    return status;
}

static void check_at_rest(int device) {
    const gs_pool_usage usage = gs_pool_usage_of(device);
    CHECK(standin_is_idle());
    CHECK(standin_current_device() == -1);
    CHECK(usage.in_use_bytes == 0);
    CHECK(usage.cached_bytes == standin_allocated_bytes(device));
}

// Two operations of the checks' own. Each has two batches, and room for all the keys.

static gs_status prepare_trip(gs_request *request, void **state) {
    size_t *bytes = *state = standin_temporary(sizeof *bytes);
    *bytes = gs_view_bytes(&request->operands->view);
    return GS_OK;
}

static void plan_trip(void *state, gs_plan *plan) {
    *plan = (gs_plan){.algorithm = "trip", .workspace_bytes = *(size_t *)state, .batch_count = 2};
}

// The first row comes back plain and the rest packed, so that both kinds of grain share the ring.
static void find_trip(gs_batch *batch) {
    gs_view keys = batch->request->operands[0].view;
    gs_view result = batch->request->operands[1].view;
    gs_view staged = gs_view_packed_like(&keys, batch->workspace, keys.element_bytes);
    if (batch->number == 0) {
        gs_use_staged(&batch->parts[0], &keys, &staged);
    }
    const size_t row_count = batch->number == 0 ? 1 : keys.shape[0] - 1;
    gs_view_narrow(&result, 0, batch->number, row_count);
    gs_view_narrow(&staged, 0, batch->number, row_count);
    gs_use_staged(&batch->parts[1], &result, &staged);
    batch->parts[1].is_sorted = batch->number == 1;
}

static gs_status sleep_past_a_check(gs_batch *batch) {
    (void)batch;
    nanosleep(&(struct timespec){.tv_nsec = (long)(2e9 * GS_INTERRUPT_SECONDS)}, NULL);
    return GS_OK;
}

static const gs_operation packed_trip = {
    .name = "packed",
    .schedule = &(const gs_schedule){prepare_trip, plan_trip, NULL, find_trip, NULL}};
static const gs_operation slow_trip = {
    .name = "slow",
    .schedule = &(const gs_schedule){prepare_trip, plan_trip, NULL, find_trip, sleep_past_a_check}};

static void check_rings_wrap(void) {
    const problem p = make_problem(2 * GS_RING_SLOTS + 3, GS_GRAIN_BYTES / 4);
    const gs_view result = view_of(&p, p.result);
    for (size_t threads = 1; threads <= 6; threads += 5) {
        gs_workers_set_thread_count(threads);
        madvise(p.result, gs_view_bytes(&result), MADV_DONTNEED);
        CHECK(run_on_keys(&gs_copy_operation, &p, TARGET(.limit_bytes = NO_LIMIT)) == GS_OK);
        CHECK(is_untouched(&p, p.result));
    }
    madvise(p.result, gs_view_bytes(&result), MADV_DONTNEED);
    CHECK(run_on_keys(&packed_trip, &p, TARGET(.limit_bytes = NO_LIMIT)) == GS_OK);
    CHECK(is_untouched(&p, p.result));
    CHECK(standin_pinned_bytes() == 2 * GS_RING_BYTES);
    free_problem(&p);
}

// The linker sends the runtime's calls of gs_unpack here, to count what has crossed the link.
static atomic_size_t delta_bytes;

// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's names.
typedef void unpacker(char *to, const gs_delta_block *blocks, size_t bytes, size_t key_bytes);
unpacker __real_gs_unpack, __wrap_gs_unpack;

void __wrap_gs_unpack(char *to, const gs_delta_block *blocks, size_t bytes, size_t key_bytes) {
    for (size_t i = 0; i < gs_ceil_div(bytes, GS_DELTA_KEY_BYTES); i++) {
        delta_bytes += gs_delta_used_bytes(blocks[i].format, key_bytes);
    }
    __real_gs_unpack(to, blocks, bytes, key_bytes);
}
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)

// Keys that are one apart need one byte of their four. Elsewhere than x86-64, nothing is packed.
static void check_packing(void) {
    const problem p = make_problem(1, 1 << 18);
    const gs_view result = view_of(&p, p.result);
    const size_t least = gs_can_unpack(&result) ? p.row_length : 0;
    CHECK(sort(&p, TARGET(.limit_bytes = NO_LIMIT)) == GS_OK && is_sorted(&p, p.result));
    CHECK(least <= delta_bytes && delta_bytes <= least + least / 8);
    free_problem(&p);
}

static void check_limits(void) {
    const problem p = make_problem(256, 1024);
    gs_operand operands[2];
    gs_request request = sort_request(&p, operands);
    gs_outcome plan;
    CHECK(gs_request_plan(&request, -1, 0, &plan) == GS_OK);
    const size_t least = plan.device_bytes;
    CHECK(least == 2 * p.row_length * 4);
    for (size_t limit = GS_MIB; limit >= least; limit /= 2) {
        memset(p.result, 0, size_of(&p) * 4);
        CHECK(sort(&p, TARGET(.limit_bytes = limit)) == GS_OK && is_sorted(&p, p.result));
        CHECK(standin_allocated_bytes(0) <= limit);
    }
    CHECK(sort(&p, TARGET(.limit_bytes = least - 1)) == GS_NO_DEVICE_MEMORY);
    gs_pool_empty_all();
    CHECK(standin_allocated_bytes(0) == 0);
    standin_set_capacity(0, least);
    CHECK(sort(&p, TARGET(.limit_bytes = NO_LIMIT)) == GS_NO_DEVICE_MEMORY);
    check_at_rest(0);
    free_problem(&p);
}

static void fail_each_call(gs_status (*operation)(const problem *, const gs_target *), problem p) {
    const gs_target *target = TARGET(.limit_bytes = NO_LIMIT);
    long n = 0;
    for (bool has_failed = true; has_failed;) {
        gs_pool_empty_all();
        memset(p.result, 0, size_of(&p) * 4);
        standin_fail_call(++n);
        const gs_status status = operation(&p, target);
        has_failed = !standin_failure_is_pending();
        standin_fail_call(0);
        // A refusal of memory may be overcome with a smaller plan.
        CHECK(status == GS_OK ? is_sorted(&p, p.result) : has_failed);
        CHECK(is_untouched(&p, p.keys));
        CHECK(standin_pinned_bytes() % (2 * GS_RING_BYTES) == 0);
        check_at_rest(0);
    }
    CHECK(n > 10 && is_sorted(&p, p.result));
    free_problem(&p);
}

static void check_faults(void) {
    fail_each_call(sort, make_problem(1, 2)); // These fall in the making of the pipeline.
    fail_each_call(sort, make_problem(1, 1 << 10));
    fail_each_call(sort, make_problem(1, 1 << 11)); // Packed, but too short to split.
    fail_each_call(sort, make_problem(48, 64));
    fail_each_call(sort, make_problem(1, 1 << 15)); // Split, and packed in slices.
    fail_each_call(sort_by_key, make_problem(1, 1 << 10));
}

static bool always(void *context) {
    (void)context;
    return true;
}

// Asks to stop only once the array has changed, when it is too late.
static bool once_written(void *context) {
    const problem *p = context;
    return p->keys[0] != key_at(p, 0);
}

static void sort_in_place_despite_a_late_interrupt(problem p) {
    problem in_place = p;
    in_place.result = p.keys;
    const gs_target *target = TARGET(.limit_bytes = NO_LIMIT, .interrupt = {once_written, &p});
    CHECK(sort(&in_place, target) == GS_OK && is_sorted(&p, p.keys));
    free_problem(&p);
}

static void check_interrupts(void) {
    const problem p = make_problem(1 << 18, 16);
    const gs_target *target = TARGET(.limit_bytes = NO_LIMIT, .interrupt = {always, NULL});
    CHECK(run_on_keys(&slow_trip, &p, target) == GS_INTERRUPTED);
    check_at_rest(0);

    sort_in_place_despite_a_late_interrupt(p);
    sort_in_place_despite_a_late_interrupt(make_problem(1, 1 << 21));
}

static void *sort_repeatedly(void *argument) {
    const size_t id = *(size_t *)argument;
    for (size_t round = 0; round < 4; round++) {
        const problem p = id % 2 ? make_problem(1, 1 << 18) : make_problem(1 << 16, 16);
        const gs_target *target =
            TARGET(.device = (int)((id / 2 + round) % 2), .limit_bytes = NO_LIMIT);
        CHECK((id == 1 ? sort_by_key : sort)(&p, target) == GS_OK && is_sorted(&p, p.result));
        free_problem(&p);
        if (id == 0) {
            gs_pool_empty_all();
            gs_results_empty_cache();
        }
    }
    return NULL;
}

static void check_threads(void) {
    gs_results_set_cache_limit(8 * GS_MIB);
    pthread_t threads[4];
    size_t ids[] = {0, 1, 2, 3};
    for (size_t i = 0; i < 4; i++) {
        CHECK(pthread_create(&threads[i], NULL, sort_repeatedly, &ids[i]) == 0);
    }
    for (size_t i = 0; i < 4; i++) {
        pthread_join(threads[i], NULL);
    }
    check_at_rest(0);
    check_at_rest(1);
    CHECK(gs_results_cached_bytes() <= 8 * GS_MIB);
}

static gs_status copy_pinned(const problem *p, const gs_target *target) {
    gs_operand operands[2];
    gs_request request = sort_request(p, operands);
    request.operation = &gs_copy_operation;
    operands[1].is_new = true;
    operands[1].pooled = p->result;
    return run(request, target);
}

static void *copy_repeatedly(void *argument) {
    const int device = *(int *)argument;
    for (size_t round = 0; round < 6; round++) {
        const problem p = make_problem(2 + round % 2, 1 << 18);
        CHECK(copy_pinned(&p, TARGET(.device = device, .limit_bytes = NO_LIMIT)) == GS_OK);
        CHECK(is_untouched(&p, p.result));
        free_problem(&p);
        if (round == 3) {
            gs_results_empty_cache();
        }
    }
    return NULL;
}

// Inputs are pinned and results reused, on two devices at once, and then with a fault in each call.
static void check_pins(void) {
    gs_pin_tuning = (gs_pin_thresholds){.max_thread_count = NO_LIMIT,
                                        .max_pin_grains = 2,
                                        .slack_grains = 64,
                                        .grains_per_thread = 1};
    gs_results_set_cache_limit(8 * GS_MIB);
    pthread_t threads[2];
    int devices[] = {0, 1};
    for (size_t i = 0; i < 2; i++) {
        CHECK(pthread_create(&threads[i], NULL, copy_repeatedly, &devices[i]) == 0);
    }
    for (size_t i = 0; i < 2; i++) {
        pthread_join(threads[i], NULL);
    }
    gs_workers_set_thread_count(1);
    const problem p = make_problem(1, 1 << 18);
    for (long n = 1, has_failed = true; has_failed; n++) {
        gs_results_empty_cache();
        gs_result_free(p.result);
        CHECK(gs_result_allocate(size_of(&p) * 4, NULL) == p.result);
        memset(p.result, 0, size_of(&p) * 4);
        standin_fail_call(n);
        const gs_status status = copy_pinned(&p, TARGET(.limit_bytes = NO_LIMIT));
        has_failed = !standin_failure_is_pending();
        standin_fail_call(0);
        CHECK(status == GS_OK ? is_untouched(&p, p.result) : has_failed);
        check_at_rest(0);
    }
    CHECK(standin_pinned_bytes() == 4 * GS_RING_BYTES + size_of(&p) * 4);
    free_problem(&p);
    gs_results_empty_cache();
    CHECK(standin_pinned_bytes() == 4 * GS_RING_BYTES);
}

static void check_current_device(void) {
    const problem p = make_problem(2, 8);
    CHECK(sort(&p, TARGET(.device = 1, .limit_bytes = NO_LIMIT)) == GS_OK);
    gs_pool_empty_all();
    CHECK(standin_current_device() == -1 && !standin_has_context(0));
    CHECK(cudaSetDevice(0) == cudaSuccess);
    CHECK(sort(&p, TARGET(.device = 1, .limit_bytes = NO_LIMIT)) == GS_OK);
    CHECK(sort(&p, TARGET(.device = 2, .limit_bytes = NO_LIMIT)) == GS_UNAVAILABLE);
    CHECK(standin_current_device() == 0);
    free_problem(&p);
}

static void check_columns(void) {
    const problem p = make_problem(1, 8);
    gs_operand operands[2];
    gs_request request = sort_request(&p, operands);
    request.columns = &(const gs_table_column){.length = 8};
    request.column_count = 1;
    CHECK(run(request, TARGET(.limit_bytes = NO_LIMIT)) == GS_INVALID);
    free_problem(&p);
}

int main(int argc, char **argv) {
    const struct {
        const char *name;
        void (*run)(void);
    } checks[] = {
        {"rings_wrap", check_rings_wrap},
        {"limits", check_limits},
        {"faults", check_faults},
        {"interrupts", check_interrupts},
        {"threads", check_threads},
        {"current_device", check_current_device},
        {"packing", check_packing},
        {"columns", check_columns},
        {"pins", check_pins},
    };
    gs_workers_set_thread_count(4);
    gs_sort_tuning.split_min_bytes = 0;
    gs_row_tuning.pack_min_bytes = 8 * GS_KIB;
    gs_row_tuning.min_batch_bytes = 0;

    for (size_t i = 0; argc == 2 && i < sizeof checks / sizeof *checks; i++) {
        if (strcmp(argv[1], checks[i].name) == 0) {
            checks[i].run();
            return 0;
        }
    }
    return 2;
}
