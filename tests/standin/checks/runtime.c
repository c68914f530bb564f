// Drives the runtime and the operations on the stand-in, for the sanitizers to watch.
// Usage: runtime_checks NAME. It exits with 0 if the check of that name passes.
#include "tests/standin/standin.h"

#include <pthread.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "csrc/ops/link.h"
#include "csrc/ops/sort.h"
#include "csrc/ops/sort_by_key.h"
#include "csrc/runtime/device_pool.h"
#include "csrc/runtime/result_pool.h"
#include "csrc/runtime/unpack.h"
#include "csrc/runtime/workers.h"

#define CHECK(condition) standin_require(condition, "failed: " #condition)
#define NO_LIMIT SIZE_MAX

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

static gs_sort_request sort_request(const problem *p) {
    gs_sort_request request = {
        .keys = view_of(p, p->keys),
        .axis = 1,
        .codec = gs_make_codec(GS_KEY_UNSIGNED, 4, false),
        .in_place = p->keys == p->result,
        .tuning = gs_default_sort_tuning,
    };
    request.tuning.split_min_bytes = 0;
    request.tuning.pack_min_bytes = 8 * GS_KIB;
    request.tuning.min_batch_bytes = 0;
    request.tuning.max_batch_bytes = gs_view_bytes(&request.keys) / 12;
    return request;
}

static gs_status sort(const problem *p, gs_call *call) {
    const gs_sort_request request = sort_request(p);
    const gs_view result = view_of(p, p->result);
    return gs_sort_run(&request, call->limit_bytes, &result, call);
}

// Sorts one row, with itself as each of three value arrays.
static gs_status sort_by_key(const problem *p, gs_call *call) {
    uint32_t *others = calloc(3 * p->row_length, sizeof *others);
    const gs_view keys = {.data = (char *)p->keys,
                          .element_bytes = 4,
                          .ndim = 1,
                          .shape = {p->row_length},
                          .strides = {4}};
    const gs_view values[] = {keys, keys, keys};
    gs_view results[] = {keys, keys, keys, keys};
    for (size_t i = 0; i < 4; i++) {
        results[i].data = (char *)(i < 3 ? others + i * p->row_length : p->result);
    }
    const gs_sort_by_key_request request = {
        keys, gs_make_codec(GS_KEY_UNSIGNED, 4, false), true, values, 3, gs_default_sort_tuning};
    const gs_status status = gs_sort_by_key_run(&request, call->limit_bytes, results, call);
    for (size_t i = 0; status == GS_OK && i < 3; i++) {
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

typedef struct {
    const gs_view *source;
    const gs_view *result;
} packed_trip;

// The first row comes back plain, so that both kinds of grain share the ring.
static gs_status queue_packed_trip(void *argument, gs_pipeline *pipeline, char *workspace) {
    const packed_trip *trip = argument;
    gs_view first_row = *trip->result;
    gs_view rest = *trip->result;
    gs_view_narrow(&first_row, 0, 0, 1);
    gs_view_narrow(&rest, 0, 1, rest.shape[0] - 1);
    gs_ticket ticket = 0;
    gs_pipeline_expect(pipeline, trip->result);
    GS_TRY(gs_pipeline_upload(pipeline, trip->source, workspace, 0, &ticket));
    GS_TRY(gs_pipeline_await(pipeline, ticket));
    GS_TRY(gs_pipeline_download(pipeline, &first_row, workspace, first_row.element_bytes, &ticket));
    return gs_pipeline_download_sorted(pipeline, &rest, workspace + gs_view_bytes(&first_row),
                                       &ticket);
}

static void check_rings_wrap(void) {
    const problem p = make_problem(2 * GS_RING_SLOTS + 3, GS_GRAIN_BYTES / 4);
    const gs_view source = view_of(&p, p.keys);
    const gs_view result = view_of(&p, p.result);
    for (size_t threads = 1; threads <= 6; threads += 5) {
        gs_workers_set_thread_count(threads);
        madvise(p.result, gs_view_bytes(&result), MADV_DONTNEED);
        CHECK(gs_round_trip(&source, &result, &(gs_call){.limit_bytes = NO_LIMIT}) == GS_OK);
        CHECK(is_untouched(&p, p.result));
    }
    packed_trip trip = {&source, &result};
    const gs_operation packed = {"packed", gs_view_bytes(&source), queue_packed_trip, &trip, NULL};
    madvise(p.result, gs_view_bytes(&result), MADV_DONTNEED);
    CHECK(gs_call_run(&(gs_call){.limit_bytes = NO_LIMIT}, &packed) == GS_OK);
    CHECK(is_untouched(&p, p.result));
    CHECK(standin_pinned_bytes() == 2 * GS_RING_BYTES);
    free_problem(&p);
}

// The linker sends the runtime's calls of gs_unpack here, to count what has crossed the link.
static atomic_size_t parcel_bytes;

// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's names.
typedef void unpacker(char *to, const gs_delta_block *parcels, size_t bytes, size_t key_bytes);
unpacker __real_gs_unpack, __wrap_gs_unpack;

void __wrap_gs_unpack(char *to, const gs_delta_block *parcels, size_t bytes, size_t key_bytes) {
    for (size_t i = 0; i < gs_ceil_div(bytes, GS_DELTA_KEY_BYTES); i++) {
        parcel_bytes += gs_delta_used_bytes(parcels[i].format, key_bytes);
    }
    __real_gs_unpack(to, parcels, bytes, key_bytes);
}
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)

// Keys that are one apart need one byte of their four. Elsewhere than x86-64, nothing is packed.
static void check_packing(void) {
    const problem p = make_problem(1, 1 << 18);
    const gs_view result = view_of(&p, p.result);
    const size_t least = gs_can_unpack(&result) ? p.row_length : 0;
    CHECK(sort(&p, &(gs_call){.limit_bytes = NO_LIMIT}) == GS_OK && is_sorted(&p, p.result));
    CHECK(least <= parcel_bytes && parcel_bytes <= least + least / 8);
    free_problem(&p);
}

static void check_limits(void) {
    const problem p = make_problem(256, 1024);
    const gs_sort_request request = sort_request(&p);
    const size_t least = gs_sort_plan(&request, 0).device_bytes;
    CHECK(least == 2 * p.row_length * 4);
    for (size_t limit = GS_MIB; limit >= least; limit /= 2) {
        memset(p.result, 0, size_of(&p) * 4);
        CHECK(sort(&p, &(gs_call){.limit_bytes = limit}) == GS_OK && is_sorted(&p, p.result));
        CHECK(standin_allocated_bytes(0) <= limit);
    }
    CHECK(sort(&p, &(gs_call){.limit_bytes = least - 1}) == GS_NO_DEVICE_MEMORY);
    gs_pool_empty_all();
    CHECK(standin_allocated_bytes(0) == 0);
    standin_set_capacity(0, least);
    CHECK(sort(&p, &(gs_call){.limit_bytes = NO_LIMIT}) == GS_NO_DEVICE_MEMORY);
    check_at_rest(0);
    free_problem(&p);
}

static void fail_each_call(gs_status (*operation)(const problem *, gs_call *), problem p) {
    gs_call call = {.limit_bytes = NO_LIMIT};
    long n = 0;
    for (bool has_failed = true; has_failed;) {
        gs_pool_empty_all();
        memset(p.result, 0, size_of(&p) * 4);
        standin_fail_call(++n);
        const gs_status status = operation(&p, &call);
        has_failed = !standin_failure_is_pending();
        standin_fail_call(0);
        CHECK(has_failed == (status != GS_OK));
        CHECK(is_untouched(&p, p.keys));
        CHECK(standin_pinned_bytes() % (2 * GS_RING_BYTES) == 0);
        check_at_rest(0);
    }
    CHECK(n > 15 && is_sorted(&p, p.result));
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

static gs_status sleep_then_upload(void *argument, gs_pipeline *pipeline, char *workspace) {
    nanosleep(&(struct timespec){.tv_nsec = (long)(2e9 * GS_INTERRUPT_SECONDS)}, NULL);
    gs_ticket upload = 0;
    return gs_pipeline_upload(pipeline, argument, workspace, 0, &upload);
}

static void sort_in_place_despite_a_late_interrupt(problem p) {
    problem in_place = p;
    in_place.result = p.keys;
    gs_call call = {.limit_bytes = NO_LIMIT, .interrupt = {once_written, &p}};
    CHECK(sort(&in_place, &call) == GS_OK && is_sorted(&p, p.keys));
    free_problem(&p);
}

static void check_interrupts(void) {
    const problem p = make_problem(1 << 18, 16);
    gs_view keys = view_of(&p, p.keys);
    gs_call call = {.limit_bytes = NO_LIMIT, .interrupt = {always, NULL}};
    const gs_operation slow = {"slow", gs_view_bytes(&keys), sleep_then_upload, &keys, NULL};
    CHECK(gs_call_run(&call, &slow) == GS_INTERRUPTED);
    check_at_rest(0);

    sort_in_place_despite_a_late_interrupt(p);
    sort_in_place_despite_a_late_interrupt(make_problem(1, 1 << 21));
}

static void *sort_repeatedly(void *argument) {
    const size_t id = *(size_t *)argument;
    for (size_t round = 0; round < 4; round++) {
        const problem p = id % 2 ? make_problem(1, 1 << 18) : make_problem(1 << 16, 16);
        gs_call call = {.device = (int)((id / 2 + round) % 2), .limit_bytes = NO_LIMIT};
        CHECK((id == 1 ? sort_by_key : sort)(&p, &call) == GS_OK && is_sorted(&p, p.result));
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

static void check_current_device(void) {
    const problem p = make_problem(2, 8);
    CHECK(sort(&p, &(gs_call){.device = 1, .limit_bytes = NO_LIMIT}) == GS_OK);
    gs_pool_empty_all();
    CHECK(standin_current_device() == -1 && !standin_has_context(0));
    CHECK(cudaSetDevice(0) == cudaSuccess);
    CHECK(sort(&p, &(gs_call){.device = 1, .limit_bytes = NO_LIMIT}) == GS_OK);
    CHECK(sort(&p, &(gs_call){.device = 2, .limit_bytes = NO_LIMIT}) == GS_UNAVAILABLE);
    CHECK(standin_current_device() == 0);
    free_problem(&p);
}

int main(int argc, char **argv) {
    const struct {
        const char *name;
        void (*run)(void);
    } checks[] = {
        {"rings_wrap", check_rings_wrap}, {"limits", check_limits},
        {"faults", check_faults},         {"interrupts", check_interrupts},
        {"threads", check_threads},       {"current_device", check_current_device},
        {"packing", check_packing},
    };
    gs_workers_set_thread_count(4);

    for (size_t i = 0; argc == 2 && i < sizeof checks / sizeof *checks; i++) {
        if (strcmp(argv[1], checks[i].name) == 0) {
            checks[i].run();
            return 0;
        }
    }
    return 2;
}
