// What the kernels use of cooperative groups.
#pragma once

#include "tests/standin/simt/dialect.h"

namespace cooperative_groups {

struct this_grid {
    static void sync(SIMT_HERE) {
        simt::meet_grid(place);
    }
};

} // namespace cooperative_groups
