// Many rows stream through the device in batches. One long row cannot come back until all of it has
// arrived, so its head is sorted while its tail uploads, and the two are merged while the first of
// the result downloads, packed.
#include "csrc/ops/sort.h"

#include "csrc/ops/lanes.h"
#include "csrc/ops/rows.h"
#include "csrc/runtime/device_pool.h"
#include "kernels/move/launch.h"
#include "kernels/sort/merge.h"

// The tail's upload should last as long as the head's sort, and a GPU sorts five or more times as
// fast as its link delivers. A tail that is too short costs much more than one that is too long.
#define TAIL_DIVISOR 6
// The merge sort is no faster than the link, and a tail cannot be longer than its head. A sort that
// rereads its keys is halved too, so that each half can borrow the other's room.
#define HALVES_DIVISOR 2

// Only the first slice's merge is waited for. Each later one is merged while those before it
// download, so the growth must stay under the ratio of the two speeds.
#define FIRST_SLICE_DIVISOR 64
#define SLICE_GROWTH 4

typedef struct {
    gs_view rows;
    size_t row_length;
    bool is_flattened; // Then `rows` is one row, in any number of dimensions.
    gs_sorter sorter;
    size_t head_length; // 0 unless this is one row that is split.
    bool packs;
    gs_batching batching;
    gs_lanes lanes;
    size_t scratch_offset;
    size_t device_bytes;
} sort_plan;

static size_t result_width_of(const gs_sorter *sorter) {
    return sorter->index_bytes > 0 ? sorter->index_bytes : sorter->codec.key_bytes;
}

static void lay_out(sort_plan *plan, size_t max_rows, size_t max_lanes) {
    const gs_sorter *sorter = &plan->sorter;
    const size_t row_length = plan->row_length;
    plan->batching = plan->is_flattened ? (gs_batching){.batch_count = 1, .rows_per_batch = 1}
                                        : gs_batch_rows(&plan->rows, max_rows);
    const size_t row_count = plan->batching.rows_per_batch;

    size_t input_width = sorter->codec.key_bytes;
    size_t output_width = result_width_of(sorter);
    if (row_count > 1 || plan->is_flattened) { // Repacking swaps the buffers' roles.
        input_width = output_width = gs_max(input_width, output_width);
    }
    size_t scratch_bytes = gs_sorter_scratch_bytes(sorter, row_count, row_length);
    if (plan->head_length > 0) {
        const gs_sort_params whole = gs_sorter_params(sorter, 1, row_length);
        scratch_bytes = gs_max(gs_sorter_scratch_bytes(sorter, 1, plan->head_length),
                               gs_merge_scratch_bytes(&whole));
    }

    size_t bytes = 0;
    const size_t count = row_count * row_length;
    const size_t output_count =
        gs_max(count, gs_sorter_rereads_keys(sorter) ? 2 * plan->head_length : 0);
    plan->lanes = gs_lay_out_lanes(&bytes, gs_min(max_lanes, plan->batching.batch_count),
                                   count * input_width, output_count * output_width);
    plan->scratch_offset = gs_workspace_add(&bytes, scratch_bytes);
    plan->device_bytes = gs_workspace_footprint(bytes);
}

static size_t preferred_batch_rows(const gs_sort_request *request, const gs_view *rows) {
    const gs_sort_tuning *tuning = &request->tuning;
    if (request->in_place) {
        return gs_row_count(rows);
    }
    const size_t row_bytes = gs_row_length(rows) * rows->element_bytes;
    const size_t batch_bytes = gs_preferred_batch_bytes(tuning, gs_view_bytes(rows));
    // Indices are returned in C order, whatever the order of the keys.
    const bool indices_are_interleaved =
        request->goal == GS_WANT_INDICES && request->axis != request->keys.ndim - 1;
    const bool is_interleaved = gs_rows_are_interleaved(rows) || indices_are_interleaved;
    const size_t min_rows = is_interleaved ? tuning->min_run_bytes / rows->element_bytes : 0;
    return gs_max(gs_max(batch_bytes / row_bytes, min_rows), 1);
}

static gs_view rows_of(const gs_sort_request *request, const gs_view *array) {
    return request->axis == GS_FLATTENED ? *array
                                         : gs_row_view(array, request->axis, &request->keys);
}

static size_t head_length_for(const sort_plan *plan, const gs_sort_tuning *tuning) {
    const size_t length = plan->row_length;
    if (plan->rows.ndim > 1 || length <= GS_MERGE_TILE_KEYS ||
        gs_view_bytes(&plan->rows) < tuning->split_min_bytes) {
        return 0;
    }
    // Bytes are counted in less time than their merge would take from the download.
    if (plan->sorter.codec.key_bytes == 1) {
        return 0;
    }
    const bool is_halved =
        plan->sorter.algorithm == GS_MERGE_SORT || gs_sorter_rereads_keys(&plan->sorter);
    return length - length / (is_halved ? HALVES_DIVISOR : TAIL_DIVISOR);
}

static sort_plan make_plan(const gs_sort_request *request, size_t budget_bytes) {
    sort_plan plan = {
        .rows = rows_of(request, &request->keys),
        .is_flattened = request->axis == GS_FLATTENED,
    };
    const size_t size = gs_view_size(&plan.rows);
    const size_t row_length = plan.is_flattened ? size : gs_row_length(&plan.rows);
    plan.row_length = row_length;
    plan.sorter = gs_choose_sorter(&request->tuning, request->codec, request->goal,
                                   size / row_length, row_length);
    if (row_length == size && request->goal != GS_WANT_INDICES) {
        plan.head_length = head_length_for(&plan, &request->tuning);
        // The imaginary parts of sorted complex keys are in no order.
        plan.packs = request->codec.kind != GS_KEY_COMPLEX &&
                     gs_view_bytes(&plan.rows) >= request->tuning.pack_min_bytes;
    }
    if (plan.head_length == 0 && gs_sorter_rereads_keys(&plan.sorter)) {
        (void)gs_sorter_economize(&plan.sorter);
    }

    // To fit, give up batch size first, then overlap, and the faster sort last.
    lay_out(&plan, preferred_batch_rows(request, &plan.rows), GS_MAX_LANES);
    while (plan.device_bytes > budget_bytes && plan.batching.rows_per_batch > 1) {
        lay_out(&plan, gs_ceil_div(plan.batching.rows_per_batch, 2), GS_MAX_LANES);
    }
    while (plan.device_bytes > budget_bytes && plan.lanes.count > 1) {
        lay_out(&plan, 1, plan.lanes.count - 1);
    }
    if (plan.device_bytes > budget_bytes && gs_sorter_economize(&plan.sorter)) {
        lay_out(&plan, 1, 1);
    }
    return plan;
}

gs_plan gs_sort_plan(const gs_sort_request *request, size_t budget_bytes) {
    const sort_plan plan = make_plan(request, budget_bytes);
    return (gs_plan){gs_sorter_name(&plan.sorter), plan.device_bytes, plan.batching.batch_count};
}

typedef struct {
    sort_plan plan;
    gs_view result_rows;
    bool in_place;
    char *scratch;
} sort_job;

static gs_status sort_rows(const sort_job *job, gs_pipeline *pipeline, size_t row_count,
                           size_t row_length, gs_lane buffers, char *spare) {
    gs_sort_params task = gs_sorter_params(&job->plan.sorter, row_count, row_length);
    task.keys = buffers.input;
    task.spare = spare;
    task.result = buffers.output;
    task.scratch = job->scratch;
    return gs_sorter_launch(&job->plan.sorter, &task, gs_pipeline_stream(pipeline));
}

static gs_status download_result(const sort_job *job, gs_pipeline *pipeline, const gs_view *host,
                                 void *device, gs_ticket *download) {
    if (job->plan.packs) {
        return gs_pipeline_download_sorted(pipeline, host, device, download);
    }
    return gs_pipeline_download(pipeline, host, device, result_width_of(&job->plan.sorter),
                                download);
}

// Merges the head and the tail in the lane's output, by way of its input, into the result.
static gs_status merge_and_download(const sort_job *job, gs_pipeline *pipeline, gs_lane lane) {
    const size_t length = job->plan.row_length;
    gs_sort_params merge = gs_sorter_params(&job->plan.sorter, 1, length);
    merge.keys = lane.output;
    merge.result = lane.input;
    merge.scratch = job->scratch;

    size_t end = gs_round_up(length / FIRST_SLICE_DIVISOR, GS_MERGE_TILE_KEYS);
    for (size_t first = 0; first < length; first = end, end = gs_min(end * SLICE_GROWTH, length)) {
        GS_TRY(gs_cuda(gs_launch_merge_slice(&merge, job->plan.head_length, first, end,
                                             gs_pipeline_stream(pipeline)),
                       "start a merge"));
        gs_view slice = job->result_rows;
        gs_view_narrow(&slice, 0, first, end - first);
        gs_ticket download = 0;
        GS_TRY(download_result(job, pipeline, &slice, lane.input + first * slice.element_bytes,
                               &download));
    }
    return GS_OK;
}

static gs_status sort_split_row(const sort_job *job, gs_pipeline *pipeline, gs_lane lane) {
    const gs_view *row = &job->plan.rows;
    const size_t length = gs_row_length(row);
    const size_t bounds[] = {0, job->plan.head_length, length};
    gs_ticket tickets[2] = {0};
    for (int part = 0; part < 2; part++) {
        gs_view keys = *row;
        gs_view_narrow(&keys, 0, bounds[part], bounds[part + 1] - bounds[part]);
        char *device = lane.input + bounds[part] * row->element_bytes;
        GS_TRY(gs_pipeline_upload(pipeline, &keys, device, 0, &tickets[part]));
    }
    for (int part = 0; part < 2; part++) {
        const size_t offset = bounds[part] * row->element_bytes;
        const gs_lane buffers = {lane.input + offset, lane.output + offset};
        // The tail's output is not yet in use, or the head's input no longer.
        char *borrowed = part == 0 ? lane.output + bounds[1] * row->element_bytes : lane.input;
        GS_TRY(gs_pipeline_await(pipeline, tickets[part]));
        GS_TRY(sort_rows(job, pipeline, 1, bounds[part + 1] - bounds[part], buffers,
                         gs_sorter_rereads_keys(&job->plan.sorter) ? borrowed : buffers.input));
    }
    return merge_and_download(job, pipeline, lane);
}

// Each step reads the lane's input and writes its output, which is then the next step's input.
static void swap_buffers(gs_lane *lane) {
    *lane = (gs_lane){.input = lane->output, .output = lane->input};
}

static gs_status repack(gs_pipeline *pipeline, gs_lane *lane, gs_copy copy) {
    copy.to = lane->output;
    copy.from = lane->input;
    swap_buffers(lane);
    return gs_cuda(gs_launch_copy(&copy, gs_pipeline_stream(pipeline)), "start a transposition");
}

static gs_crossing crossing_of(const sort_job *job, const gs_view *rows, size_t batch) {
    const gs_batching *batching = &job->plan.batching;
    const gs_view box = batching->batch_count == 1 ? *rows : gs_batch_view(rows, batching, batch);
    return gs_plan_crossing(&box);
}

static gs_view batch_keys(const void *context, size_t batch) {
    const sort_job *job = context;
    return crossing_of(job, &job->plan.rows, batch).host;
}

static gs_status sort_batch(const void *context, gs_pipeline *pipeline, size_t batch, gs_lane lane,
                            gs_ticket *download) {
    const sort_job *job = context;
    const gs_crossing in = crossing_of(job, &job->plan.rows, batch);
    const gs_crossing out = crossing_of(job, &job->result_rows, batch);
    const size_t count = gs_view_size(&in.host);
    const size_t row_length = job->plan.row_length;

    if (in.needs_repacking) {
        GS_TRY(
            repack(pipeline, &lane, gs_repacking(&in.batch, in.host.element_bytes, GS_INTO_ROWS)));
    }
    GS_TRY(sort_rows(job, pipeline, count / row_length, row_length, lane, lane.input));
    swap_buffers(&lane);
    if (out.needs_repacking) {
        const size_t width = result_width_of(&job->plan.sorter);
        GS_TRY(repack(pipeline, &lane, gs_repacking(&out.batch, width, GS_INTO_MEMORY_ORDER)));
    }
    return download_result(job, pipeline, &out.host, lane.input, download);
}

static gs_status queue_sort(void *argument, gs_pipeline *pipeline, char *workspace) {
    sort_job *job = argument;
    const sort_plan *plan = &job->plan;
    job->scratch = workspace + plan->scratch_offset;
    if (job->in_place) {
        gs_pipeline_write_in_place(pipeline);
    } else {
        gs_pipeline_expect(pipeline, &job->result_rows);
    }
    if (plan->head_length > 0) {
        return sort_split_row(job, pipeline, gs_lane_for(&plan->lanes, workspace, 0));
    }
    const gs_items batches = {plan->batching.batch_count, job, batch_keys, sort_batch};
    return gs_stream_items(pipeline, &plan->lanes, workspace, &batches);
}

gs_status gs_sort_run(const gs_sort_request *request, size_t budget_bytes, const gs_view *result,
                      gs_call *call) {
    sort_job job = {
        .plan = make_plan(request, budget_bytes),
        .result_rows = rows_of(request, result),
        .in_place = request->in_place,
    };
    if (job.in_place && job.plan.batching.batch_count > 1) {
        return gs_fail(GS_FAILED, "rows that go through in batches cannot be sorted in place");
    }
    const char *name = request->goal == GS_WANT_INDICES ? "gpusort.argsort" : "gpusort.sort";
    return gs_call_run(call, &(gs_operation){name, job.plan.device_bytes, queue_sort, &job, NULL});
}
