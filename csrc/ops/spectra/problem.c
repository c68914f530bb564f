#include "csrc/ops/spectra/problem.h"

#include <stdint.h>

gs_spectra_thresholds gs_spectra_tuning = {
    // Of input and result together. A batch must take longer on the link than its launches take.
    .min_batch_bytes = 4 * GS_MIB,
    // The first upload and the last download overlap nothing, so batches stay short.
    .max_batch_bytes = 16 * GS_MIB,
    // Interleaved rows are copied in stretches as wide as their batch, and short stretches defeat
    // prefetching.
    .min_stretch_bytes = 2 * GS_KIB,
    // Launches this large leave no gaps worth closing.
    .max_workspace_bytes = 1024 * GS_MIB,
    // Memory is the only bound.
    .max_batch_frames = SIZE_MAX,
    // Powers are summed in single precision over so many frames at most, and from there in double.
    .max_frames_per_sum = 32,
    .fuses = true,
};

bool gs_has_edges(const gs_spectra_problem *problem, gs_spectra_role source) {
    const gs_cut *cut = &problem->arrays[source].cut;
    return problem->rank == 1 && (cut->lead > gs_cut_length(problem, GS_HEAD) ||
                                  gs_span_of_frames(cut, problem->frame_count) >
                                      cut->lead + gs_cut_length(problem, source));
}

bool gs_is_result_complex(const gs_spectra_problem *problem) {
    if (problem->transform == GS_NO_TRANSFORM) {
        return problem->fronts->is_complex;
    }
    if (problem->synthesis == GS_FILTER) {
        return problem->transform == GS_FORWARD;
    }
    return problem->transform != GS_INVERSE_REAL && gs_numbers_per_bin(problem->measure) == 2;
}

size_t gs_result_element_bytes(const gs_spectra_problem *problem) {
    if (problem->arrays[GS_SUMS].is_given) {
        return sizeof(double);
    }
    return gs_real_bytes(problem->fronts) * (gs_is_result_complex(problem) ? 2 : 1);
}
