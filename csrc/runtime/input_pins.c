#include "csrc/runtime/input_pins.h"

#include <fcntl.h>
#include <stdint.h>
#include <unistd.h>

#include "csrc/runtime/fence.h"
#include "csrc/runtime/pages.h"
#include "csrc/runtime/pinning.h"

// Bits of a page's entry in /proc/self/pagemap.
#define IS_PRESENT ((uint64_t)1 << 63)
#define IS_FILE_OR_SHARED ((uint64_t)1 << 61)
#define IS_MAPPED_ONCE ((uint64_t)1 << 56)

// One copy or one pin may be slow by chance, so this much of each is timed before a verdict.
#define MIN_TIMED_COPY_BYTES (256 * GS_KIB)
#define MIN_TIMED_PINS 2

// After another thread has used the device during a call, nothing is pinned for this long.
#define BARRED_SECONDS 60

// Pages that are pinned only for reading are unpinned twice as fast.
static unsigned flags_for_reading(void) {
    int device = 0;
    int is_supported = 0;
    if (cudaGetDevice(&device) == cudaSuccess) {
        (void)cudaDeviceGetAttribute(&is_supported, cudaDevAttrHostRegisterReadOnlySupported,
                                     device);
    }
    return is_supported ? cudaHostRegisterReadOnly : cudaHostRegisterDefault;
}

// Unpinning waits for all the device's streams, so a call pins nothing beside another library's
// work, or if that library is likely to queue some meanwhile.
bool gs_input_pins_open(gs_input_pins *pins) {
    if (pins->state == GS_PINS_UNOPENED) {
        const bool is_alone = gs_now_seconds() >= pins->barred_until && gs_device_is_idle();
        pins->page_map = is_alone ? open("/proc/self/pagemap", O_RDONLY | O_CLOEXEC) : -1;
        pins->state = pins->page_map >= 0 ? GS_PINS_OPEN : GS_PINS_BARRED;
        pins->flags = flags_for_reading();
    }
    return pins->state == GS_PINS_OPEN;
}

void gs_input_pins_close(gs_input_pins *pins) {
    if (pins->count > 0 && !gs_device_is_idle()) {
        pins->barred_until = gs_now_seconds() + BARRED_SECONDS;
    }
    gs_input_pins_clear(pins);
    if (pins->state == GS_PINS_OPEN) {
        (void)close(pins->page_map);
    }
    pins->state = GS_PINS_UNOPENED;
    pins->tried_count = pins->copied_bytes = 0;
    pins->copy_seconds = 0;
}

void gs_input_pins_note_copy(gs_input_pins *pins, size_t bytes, double seconds) {
    pins->copied_bytes += bytes;
    pins->copy_seconds += seconds;
}

bool gs_input_pins_know_copy_speed(const gs_input_pins *pins) {
    return pins->copied_bytes >= MIN_TIMED_COPY_BYTES;
}

bool gs_input_pins_pay(const gs_input_pins *pins) {
    return pins->tried_count < MIN_TIMED_PINS ||
           (double)(gs_pin_tuning.min_speedup * pins->copied_bytes) *
                   pins->least_pin_seconds_per_byte <=
               pins->copy_seconds;
}

// Pinning any other page could take memory: it would lock a page of a file into RAM, copy one that
// is shared with a forked process, and allocate one that has never been written.
static bool is_own_page(const gs_input_pins *pins, const char *address) {
    uint64_t entry = 0;
    const off_t offset = (off_t)((uintptr_t)address / gs_page_bytes() * sizeof entry);
    return pread(pins->page_map, &entry, sizeof entry, offset) == sizeof entry &&
           (entry & (IS_PRESENT | IS_FILE_OR_SHARED | IS_MAPPED_ONCE)) ==
               (IS_PRESENT | IS_MAPPED_ONCE);
}

bool gs_input_pins_add(gs_input_pins *pins, char *start, size_t bytes) {
    if (!is_own_page(pins, start) || !is_own_page(pins, start + bytes - 1)) {
        return false;
    }
    const double began_at = gs_now_seconds();
    if (gs_cuda(cudaHostRegister(start, bytes, pins->flags), "pin an input") != GS_OK) {
        return false;
    }
    const double seconds_per_byte = (gs_now_seconds() - began_at) / (double)bytes;
    if (pins->tried_count++ == 0 || seconds_per_byte < pins->least_pin_seconds_per_byte) {
        pins->least_pin_seconds_per_byte = seconds_per_byte;
    }
    pins->starts[pins->count++] = start;
    return true;
}

bool gs_input_pins_include(const gs_input_pins *pins, const char *start) {
    for (size_t i = 0; i < pins->count; i++) {
        if (pins->starts[i] == start) {
            return true;
        }
    }
    return false;
}

void gs_input_pins_clear(gs_input_pins *pins) {
    for (; pins->count > 0; pins->count--) {
        (void)gs_cuda(cudaHostUnregister(pins->starts[pins->count - 1]), "unpin an input");
    }
}
