#include "csrc/ops/spectra/steps.h"

#include "csrc/engine/device_copy.h"

// Where the last step leaves the batch's result.
static gs_view outcome_of(const gs_spectra_steps *steps) {
    const gs_spectra_plan *plan = steps->plan;
    const gs_view *result = &steps->batch->shares[GS_OUTPUT].view;
    if (!plan->copies) {
        return *result;
    }
    if (plan->problem->measure != GS_COMPLEX || plan->problem->synthesis != GS_NO_SYNTHESIS) {
        return gs_view_packed_like(result, steps->workspace + plan->offsets.outcome,
                                   result->element_bytes);
    }
    gs_view cells = *result;
    cells.shape[cells.ndim - 1] = plan->pitch;
    cells = gs_view_packed_like(&cells, steps->workspace + plan->offsets.spectra[GS_SAMPLES],
                                plan->cell_bytes);
    cells.shape[cells.ndim - 1] = gs_bins_per_line(plan->problem);
    cells.element_bytes = result->element_bytes;
    return cells;
}

gs_status gs_launch_spectra(const gs_spectra_steps *steps) {
    const gs_spectra_plan *plan = steps->plan;
    const gs_view outcome = outcome_of(steps);
    if (plan->problem->synthesis != GS_NO_SYNTHESIS) {
        GS_TRY(gs_synthesise(steps, &outcome));
    } else if (plan->problem->measure != GS_COMPLEX) {
        GS_TRY(gs_measure_spectra(steps, &outcome));
    } else {
        GS_TRY(gs_transform_source(steps, GS_SAMPLES, outcome.data));
    }
    const bool copies = plan->copies && gs_writes_result(plan, steps->batch);
    return copies ? gs_copy_view(&steps->batch->shares[GS_OUTPUT].view, &outcome, steps->stream)
                  : GS_OK;
}
