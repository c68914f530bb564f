#include "csrc/ops/spectra/batch.h"

#include <string.h>

#include "csrc/engine/device_copy.h"
#include "csrc/runtime/base.h"

static size_t within(ptrdiff_t position, size_t least, size_t most) {
    return gs_clamp(position < 0 ? 0 : (size_t)position, least, most);
}

// A share is never empty, even where its frames lie wholly beyond the array.
static void cut_share(gs_share *share, int dim, const gs_cut *cut, const gs_spectra_batch *batch,
                      bool is_last) {
    const size_t length = share->view.shape[dim];
    const ptrdiff_t start = (ptrdiff_t)(batch->first_frame * cut->hop) - (ptrdiff_t)cut->lead;
    const ptrdiff_t end = start + (ptrdiff_t)(gs_span_of_frames(cut, batch->frame_count) +
                                              (is_last ? cut->remainder : 0));
    const size_t needed_last = end > (ptrdiff_t)length ? gs_max(cut->mirrored, 1) : 1;
    share->first = within(start, 0, length - needed_last);
    const size_t needed_end = gs_max(share->first + 1, start < 0 ? cut->mirrored : 0);
    share->start = start - (ptrdiff_t)share->first;
    gs_view_narrow(&share->view, dim, share->first, within(end, needed_end, length) - share->first);
}

// cuFFT always transforms a whole batch. A buffer has the room for that, but the caller's arrays do
// not, so there a short batch starts early, and repeats a little of the one before.
void gs_find_spectra_batch(const gs_spectra_plan *plan, size_t index, gs_spectra_batch *batch) {
    const gs_spectra_problem *problem = plan->problem;
    const size_t box = index / plan->piece_count / plan->sweep_count;
    const bool starts_early = problem->arrays[GS_OUTPUT].is_resident &&
                              problem->average == GS_NO_AVERAGE &&
                              problem->synthesis == GS_NO_SYNTHESIS;
    batch->piece = index % plan->piece_count;
    batch->sweep = index / plan->piece_count % plan->sweep_count;
    batch->first_frame = batch->piece * plan->frames_per_piece;
    if (starts_early) {
        batch->first_frame =
            gs_min(batch->first_frame, problem->frame_count - plan->frames_per_piece);
    }
    batch->frame_count = gs_min(plan->frames_per_piece, problem->frame_count - batch->first_frame);
    for (gs_spectra_role role = 0; role < GS_ARRAY_COUNT; role++) {
        const gs_spectra_array *array = &problem->arrays[role];
        gs_share *share = &batch->shares[role];
        if (!array->is_given) {
            continue;
        }
        share->view = gs_box_of(&array->view, &plan->rows, box);
        if (starts_early) {
            const int dim = plan->rows.cut_dim;
            const size_t missing = plan->rows.step - share->view.shape[dim];
            share->view.data -= (ptrdiff_t)missing * share->view.strides[dim];
            share->view.shape[dim] += missing;
        }
        cut_share(share, problem->row_ndim, &array->cut, batch,
                  batch->piece + 1 == plan->piece_count);
    }
    batch->row_count = 1;
    for (int dim = 0; dim < problem->row_ndim; dim++) {
        batch->row_count *= batch->shares[GS_SAMPLES].view.shape[dim];
    }
}

void gs_model_spectra_batch(const gs_spectra_plan *plan, gs_spectra_batch *batch) {
    const gs_spectra_problem *problem = plan->problem;
    gs_find_spectra_batch(plan, 0, batch);
    for (gs_spectra_role role = 0; role < GS_ARRAY_COUNT; role++) {
        const gs_cut *cut = &problem->arrays[role].cut;
        const size_t span = gs_max(gs_span_of_frames(cut, batch->frame_count), cut->mirrored);
        batch->shares[role].view.shape[problem->row_ndim] =
            gs_min(span + cut->remainder, gs_cut_length(problem, role));
    }
}

bool gs_writes_result(const gs_spectra_plan *plan, const gs_spectra_batch *batch) {
    return plan->problem->average == GS_NO_AVERAGE ||
           (batch->piece + 1 == plan->piece_count && batch->sweep + 1 == plan->sweep_count);
}

static ptrdiff_t distance_to_partner(const gs_spectra_problem *problem) {
    return (intptr_t)problem->arrays[GS_PARTNER].view.data -
           (intptr_t)problem->arrays[GS_SAMPLES].view.data;
}

bool gs_are_interleaved(const gs_spectra_problem *problem) {
    const gs_view *a = &problem->arrays[GS_SAMPLES].view;
    const gs_view *b = &problem->arrays[GS_PARTNER].view;
    if (!gs_is_cross(problem) || problem->arrays[GS_SAMPLES].is_resident ||
        problem->arrays[GS_PARTNER].is_resident || a->ndim == GS_MAX_DIMS) {
        return false;
    }
    const size_t distance = gs_magnitude(distance_to_partner(problem));
    return a->element_bytes == b->element_bytes && a->swap_bytes == b->swap_bytes &&
           memcmp(a->shape, b->shape, (size_t)a->ndim * sizeof *a->shape) == 0 &&
           memcmp(a->strides, b->strides, (size_t)a->ndim * sizeof *a->strides) == 0 &&
           distance < gs_magnitude(a->strides[problem->row_ndim]);
}

// The source that comes first in memory comes first in the joint view, which can then be packed.
static gs_spectra_role source_at(const gs_spectra_problem *problem, int place) {
    return (distance_to_partner(problem) < 0) == (place == 0) ? GS_PARTNER : GS_SAMPLES;
}

gs_view gs_joint_sources(const gs_spectra_problem *problem, const gs_spectra_batch *batch) {
    gs_view joint = batch->shares[source_at(problem, 0)].view;
    gs_view_insert(&joint, 0, GS_SOURCE_COUNT,
                   (ptrdiff_t)gs_magnitude(distance_to_partner(problem)));
    return joint;
}

void gs_split_sources(const gs_spectra_problem *problem, const gs_view *joint,
                      gs_spectra_batch *batch) {
    for (int place = 0; place < GS_SOURCE_COUNT; place++) {
        gs_view *source = &batch->shares[source_at(problem, place)].view;
        source->data = joint->data + place * joint->strides[0];
        source->swap_bytes = joint->swap_bytes;
        memcpy(source->strides, joint->strides + 1, (size_t)source->ndim * sizeof *source->strides);
    }
}

bool gs_are_plain_lines(const gs_spectra_problem *problem, gs_spectra_role role,
                        const gs_view *share, size_t word_bytes, ptrdiff_t *stride_bytes) {
    const bool has_outer_axes = role == GS_SAMPLES && problem->rank > 1;
    gs_view lines = *share;
    lines.ndim = has_outer_axes ? share->ndim - 2 : problem->row_ndim;
    gs_view line = *share;
    for (int dim = 0; dim < lines.ndim; dim++) {
        line.shape[dim] = 1;
    }
    lines = gs_view_collapsed(&lines);
    *stride_bytes = lines.shape[0] > 1 ? lines.strides[0] : (ptrdiff_t)gs_view_bytes(&line);
    return lines.ndim == 1 && gs_is_plain_array(&line, word_bytes) &&
           *stride_bytes % (ptrdiff_t)word_bytes == 0;
}

gs_view gs_packed_source(const gs_spectra_problem *problem, const gs_view *share,
                         size_t head_length, char *data) {
    gs_view padded = *share;
    padded.shape[problem->row_ndim] += head_length;
    for (int axis = 0; axis + 1 < problem->rank; axis++) {
        padded.shape[problem->row_ndim + axis] = problem->lengths[axis];
    }
    return gs_view_packed_like(&padded, data, padded.element_bytes);
}

// Spectra for overlap-add lie end to end in their rows, and each is a frame of its own.
gs_frames gs_frames_of(const gs_spectra_plan *plan, const gs_spectra_batch *batch,
                       gs_spectra_role source) {
    const gs_spectra_problem *problem = plan->problem;
    const gs_share *share = &batch->shares[source];
    gs_frames frames = {
        .front = problem->fronts[source],
        .row_count = batch->row_count * plan->box_lines,
        .frames_per_row = batch->frame_count,
        .row_length = share->view.shape[share->view.ndim - 2],
        .start = share->start,
        .hop = problem->arrays[source].cut.hop,
        .length = problem->frame_length,
        .padded_length = plan->padded_length,
    };
    if (problem->synthesis == GS_OVERLAP_ADD) {
        frames.frames_per_row = share->view.shape[problem->row_ndim];
        frames.row_length *= frames.frames_per_row;
        frames.start = 0;
        frames.hop = frames.length;
    }
    return frames;
}
