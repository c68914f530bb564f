#include "csrc/runtime/card.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "csrc/runtime/base.h"
#include "csrc/runtime/driver.h"
#include "kernels/attributes.h"

// A card that shares the host's memory may report no clocks. These are about a DGX Spark's.
#define USUAL_CLOCK_KHZ 2000000
#define USUAL_BYTES_PER_MULTIPROCESSOR_CLOCK 3

static gs_status read_attribute(int *value, enum cudaDeviceAttr attribute, int device) {
    return gs_cuda(gs_read_attribute(value, attribute, device), "describe the device");
}

// A card's peak clocks never change, so each is read once, and not for every product.
static gs_status read_clock(double *hz, atomic_int *kept_khz, enum cudaDeviceAttr attribute,
                            int device) {
    int khz = *kept_khz;
    GS_TRY(khz ? GS_OK : read_attribute(&khz, attribute, device));
    *kept_khz = khz > 0 ? khz : -1;
    *hz = khz > 0 ? 1e3 * khz : 0;
    return GS_OK;
}

gs_status gs_card_speeds_of(int device, gs_card_speeds *speeds) {
    static atomic_int core_clocks[GS_MAX_DEVICES];
    static atomic_int memory_clocks[GS_MAX_DEVICES];
    int major = 0;
    int minor = 0;
    int multiprocessors = 0;
    int bus_bits = 0;
    double clock_hz = 0;
    double memory_hz = 0;
    GS_TRY(gs_device_check(device));
    GS_TRY(read_attribute(&major, cudaDevAttrComputeCapabilityMajor, device));
    GS_TRY(read_attribute(&minor, cudaDevAttrComputeCapabilityMinor, device));
    GS_TRY(read_attribute(&multiprocessors, cudaDevAttrMultiProcessorCount, device));
    GS_TRY(read_attribute(&bus_bits, cudaDevAttrGlobalMemoryBusWidth, device));
    GS_TRY(read_clock(&clock_hz, &core_clocks[device], cudaDevAttrClockRate, device));
    GS_TRY(read_clock(&memory_hz, &memory_clocks[device], cudaDevAttrMemoryClockRate, device));
    clock_hz = clock_hz > 0 ? clock_hz : 1e3 * USUAL_CLOCK_KHZ;
    const double bytes_per_second = 2 * memory_hz * bus_bits / 8; // On both edges of the clock.
    *speeds = (gs_card_speeds){
        .multiprocessors = (size_t)multiprocessors,
        .clock_hz = clock_hz,
        .terms_per_second = clock_hz * gs_float_lanes_of(10 * major + minor),
        .bytes_per_second = bytes_per_second > 0
                                ? bytes_per_second
                                : clock_hz * multiprocessors * USUAL_BYTES_PER_MULTIPROCESSOR_CLOCK,
    };
    return GS_OK;
}

// Returns what Linux could give without swapping, or 0 if it does not say.
static size_t available_host_bytes(void) {
    static const char label[] = "MemAvailable:";
    FILE *file = fopen("/proc/meminfo", "re");
    size_t kib = 0;
    for (char line[128]; file && kib == 0 && fgets(line, sizeof line, file);) {
        kib =
            strncmp(line, label, strlen(label)) == 0 ? strtoul(line + strlen(label), NULL, 10) : 0;
    }
    if (file) {
        (void)fclose(file);
    }
    return kib * GS_KIB;
}

// On such a card CUDA counts the page cache as used, though an allocation would reclaim it.
gs_status gs_card_measure(size_t *free_bytes, size_t *total_bytes) {
    int device = 0;
    int shares_host_memory = 0;
    GS_TRY(gs_cuda(cudaMemGetInfo(free_bytes, total_bytes), "measure free memory"));
    GS_TRY(gs_cuda(cudaGetDevice(&device), "measure free memory"));
    GS_TRY(read_attribute(&shares_host_memory, cudaDevAttrIntegrated, device));
    if (shares_host_memory) {
        *free_bytes = gs_clamp(available_host_bytes(), *free_bytes, *total_bytes);
    }
    return GS_OK;
}
