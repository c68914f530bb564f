// Joins the summaries of a table's pieces on the host, by the arithmetic that the kernels use.
#include <stdlib.h>

#include "csrc/ops/groups/outputs.h"

static gs_summary join(gs_summary_kind kind, gs_key_kind value_kind, gs_summary a, gs_summary b,
                       size_t first_row) {
    switch (kind) {
    case GS_INTEGER_SUM:
        return (gs_summary){.integer_sum = gs_join_integer_sums(a.integer_sum, b.integer_sum)};
    case GS_FLOAT_SUM:
        return (gs_summary){.float_sum = gs_join_float_sums(a.float_sum, b.float_sum)};
    case GS_MOMENTS:
        return (gs_summary){.moments = gs_join_moments(value_kind, a.moments, b.moments)};
    default:
        b.pick = gs_make_pick(kind, b.pick.count, b.pick.merit, first_row + b.pick.row);
        return (gs_summary){.pick = gs_join_picks(a.pick, b.pick)};
    }
}

gs_status gs_join_on_host(const gs_host_join *params, bool *overflows) {
    gs_summary *joined = calloc(params->group_count, sizeof *joined);
    if (!joined) {
        return gs_fail_to_allocate();
    }
    const gs_summary_kind kind = gs_summary_kind_of(params->output, params->value_kind);
    const gs_summary *summaries = params->summaries;
    size_t i = 0;
    for (; i < params->count && params->groups[i] < params->group_count; i++) {
        gs_summary *own = &joined[params->groups[i]];
        *own = join(kind, params->value_kind, *own, summaries[i], params->first_rows[i]);
    }
    const gs_finishing finishing = {gs_statistic_of(params->output), params->value_kind, joined,
                                    params->group_count, params->results};
    for (size_t group = 0; group < params->group_count; group++) {
        gs_store_index(params->results, group, gs_statistic_at(&finishing, group, overflows));
    }
    free(joined);
    return i == params->count ? GS_OK : gs_fail(GS_INVALID, "a summary belongs to no group");
}
