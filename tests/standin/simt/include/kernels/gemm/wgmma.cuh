// Takes the place of the file of the same name in kernels/gemm/.
#pragma once

#include "kernels/gemm/hopper.cuh"
#include "tests/standin/simt/hopper.h"

namespace gs {

inline void start_product(Sums &sums, uint64_t a, uint64_t b, bool adds) {
    simt::multiply_halves(sums, a, b, adds);
}

// The instructions take a whole warp, so no lane returns until all have read their operands.
template <typename Start>
void run_products(Sums & /*sums*/, Start start) {
    __syncwarp();
    start();
    __syncwarp();
}

} // namespace gs
