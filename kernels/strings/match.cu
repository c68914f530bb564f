#include "kernels/strings/match.h"

#include "kernels/hash.cuh"
#include "kernels/tables/series.cuh"

namespace gs {
namespace {

__device__ uint64_t word_at(gs_string string, size_t place) {
    return load_text(string.data + place, lesser<size_t>(string.length - place, word_bytes));
}

__device__ bool are_equal(gs_string a, gs_string b) {
    bool is_same = a.length == b.length;
    for (size_t place = 0; is_same && place < a.length; place += word_bytes) {
        is_same = word_at(a, place) == word_at(b, place);
    }
    return is_same;
}

__device__ Counter *longest_of(const gs_string_match &params) {
    return static_cast<Counter *>(params.scratch);
}

// Visits the slots in the string's order, until `holder_of` gives 0 for one or a test that is
// equal. Returns whether there was such a test.
template <typename HolderOf>
__device__ bool find(const gs_string_match &params, gs_string string, HolderOf holder_of) {
    uint64_t hash = hash_with(0, string.length);
    for (size_t place = 0; place < string.length; place += word_bytes) {
        hash = hash_with(hash, word_at(string, place));
    }
    auto *slots = reinterpret_cast<uint32_t *>(longest_of(params) + 1);
    const unsigned log_slots = gs_log_match_slots(params.tests.length);
    for (size_t slot = slot_of(hash, log_slots);;
         slot = (slot + 1) & ((size_t{1} << log_slots) - 1)) {
        const uint32_t holder = holder_of(&slots[slot]);
        if (holder == 0 || are_equal(string, gs_string_at(&params.tests, holder - 1))) {
            return holder != 0;
        }
    }
}

__global__ void __launch_bounds__(block_threads)
    insert_tests(const __grid_constant__ gs_string_match params) {
    const size_t row = grid_thread();
    if (row >= params.tests.length || *params.alarm_word != 0 || !gs_is_valid(&params.tests, row)) {
        return;
    }
    const gs_string test = gs_string_at(&params.tests, row);
    if (test.length > __ldcg(longest_of(params))) {
        atomicMax(longest_of(params), test.length);
    }
    find(params, test, [&](uint32_t *slot) {
        const uint32_t holder = __ldcg(slot);
        return holder != 0 ? holder : atomicCAS(slot, 0, static_cast<uint32_t>(row + 1));
    });
}

__global__ void __launch_bounds__(block_threads)
    match_elements(const __grid_constant__ gs_string_match params) {
    const size_t row = grid_thread();
    if (row >= params.elements.length) {
        return;
    }
    bool matches = *params.alarm_word == 0 && gs_is_valid(&params.elements, row);
    if (matches) {
        const gs_string element = gs_string_at(&params.elements, row);
        matches = element.length <= *longest_of(params) &&
                  find(params, element, [](const uint32_t *slot) { return *slot; });
    }
    params.matches[row] = matches != params.inverts;
}

} // namespace
} // namespace gs

cudaError_t gs_launch_match_strings(const gs_string_match *params, cudaStream_t stream) {
    const size_t test_count = params->tests.length;
    GS_CUDA_TRY(cudaMemsetAsync(params->scratch, 0, gs_match_scratch_bytes(test_count), stream));
    GS_CUDA_TRY(gs::launch_threads(gs::insert_tests, test_count, stream, *params));
    return gs::launch_threads(gs::match_elements, params->elements.length, stream, *params);
}
