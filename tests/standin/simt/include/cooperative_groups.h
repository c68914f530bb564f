// What the kernels use of cooperative groups.
#pragma once

#include "tests/standin/simt/dialect.h"

namespace cooperative_groups {

struct this_grid {
    // NOLINTNEXTLINE(readability-convert-member-functions-to-static): it is called as in CUDA.
    void sync(SIMT_HERE) const {
        simt::meet_grid(place);
    }
};

} // namespace cooperative_groups
