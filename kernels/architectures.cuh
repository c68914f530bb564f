// What differs between architectures, in one table: the facts that CUDA does not report, and the
// launch bounds and tuning that follow from them. Kernels read the row that they are compiled for,
// and launchers read that of the card.
#pragma once

namespace gs {

struct Architecture {
    int capability;  // 10 * major + minor. A row serves every card from this up to the next row's.
    int float_lanes; // The float32 multiply-adds of a multiprocessor in one clock.

    // Launch bounds say what a multiprocessor runs at once, and so how its registers are shared.
    // Two blocks of the partition sort hide each other's barriers, where the shared memory holds
    // two. Elsewhere one block may as well have all the registers.
    int sort_blocks;
    int sort_threads;      // The most in a block. More would outgrow the shared memory, or spill.
    int select_blocks;     // Turing has threads for no more than four.
    int transform_threads; // Of the fused transforms. More would spill.
    int small_tile_blocks; // Of a product. Volta's instructions need more registers.

    bool has_slow_collisions; // Atomics on one address in shared memory take turns.
    bool has_bulk_copies;
};

// clang-format off
constexpr Architecture architectures[] = {
    //    lanes  sort      select  transform  tiles  slow   bulk
    {70,  64,    1, 384,   4,      640,       6,     true,  false}, // Volta and Turing
    {80,  64,    2, 320,   4,      640,       8,     false, false}, // A100
    {86,  128,   1, 384,   4,      640,       8,     false, false}, // Other Ampere
    {87,  128,   2, 320,   4,      640,       8,     false, false}, // Jetson Orin
    {89,  128,   1, 384,   4,      640,       8,     false, false}, // Ada
    {90,  128,   2, 384,   4,      640,       8,     false, true},  // Hopper
    {100, 128,   2, 320,   4,      512,       8,     false, true},  // Data centre Blackwell, Thor
    {120, 128,   1, 384,   4,      640,       8,     false, true},  // Other Blackwell
};
// clang-format on

constexpr Architecture architecture_of(int capability) {
    Architecture found = architectures[0];
    for (const Architecture &row : architectures) {
        found = row.capability <= capability ? row : found;
    }
    return found;
}

// The host's pass of the compiler makes no device code, so any row does for it. Nothing from this
// may be a kernel's template argument, since both passes must give the kernel the same name.
#ifdef __CUDA_ARCH__
constexpr Architecture compiled_architecture = architecture_of(__CUDA_ARCH__ / 10);
#else
constexpr Architecture compiled_architecture = architectures[0];
#endif

} // namespace gs
