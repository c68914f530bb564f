#include "csrc/runtime/result_pins.h"

#include <pthread.h>
#include <stdint.h>
#include <sys/mman.h>

#include "csrc/runtime/driver.h"
#include "csrc/runtime/fence.h"
#include "csrc/runtime/pages.h"

#define MAX_PINS 16

// A pin that so many other results have passed by belongs to one that the user is keeping.
#define MAX_IDLE_HOLDS 32

typedef enum { FREE, IDLE, HELD } pin_state;

// Whoever takes a pin from FREE or IDLE to HELD has all its other fields, except that any thread
// may set `is_retired`.
struct gs_result_pin {
    _Atomic pin_state state;
    atomic_bool is_retired;
    _Atomic(char *) buffer;
    atomic_size_t last_hold;
    char *alias;
    size_t bytes;
    int device;
};

static gs_result_pin pins[MAX_PINS];
static atomic_size_t pinned_bytes;
static atomic_size_t hold_count;
static pthread_once_t fork_handlers_once = PTHREAD_ONCE_INIT;

static bool take(gs_result_pin *pin, pin_state from) {
    return atomic_compare_exchange_strong(&pin->state, &from, HELD);
}

void gs_result_pin_retire(const char *buffer) {
    for (gs_result_pin *pin = pins; pin < pins + MAX_PINS; pin++) {
        if (pin->buffer == buffer) {
            pin->is_retired = true;
        }
    }
}

void gs_result_pins_retire_all(void) {
    for (gs_result_pin *pin = pins; pin < pins + MAX_PINS; pin++) {
        pin->is_retired = true;
    }
}

static void free_pin(gs_result_pin *pin) {
    if (pin->alias) {
        gs_pages_unmap(pin->alias, 0, pin->bytes);
    }
    pinned_bytes -= pin->bytes;
    pin->buffer = NULL;
    pin->state = FREE;
}

static bool unpin(const gs_result_pin *pin, bool may_wait) {
    gs_saved_context saved = NULL;
    if (gs_device_enter(pin->device, &saved) != GS_OK) {
        return false;
    }
    const bool is_unpinned = (may_wait || gs_device_is_idle()) &&
                             gs_cuda(cudaHostUnregister(pin->alias), "unpin a result") == GS_OK;
    gs_device_leave(saved);
    return is_unpinned;
}

void gs_result_pins_sweep(bool may_wait) {
    for (gs_result_pin *pin = pins; pin < pins + MAX_PINS && !gs_driver_lost_to_fork(); pin++) {
        if (!pin->is_retired || !take(pin, IDLE)) {
            continue;
        }
        if (pin->is_retired && unpin(pin, may_wait)) {
            free_pin(pin);
        } else {
            pin->state = IDLE;
        }
    }
}

// Linux copies pinned pages for a child at once, which is slow and doubles their memory. Before
// version 5.12, it may instead leave the GPU with the child's pages and the parent with a copy.
static void unpin_before_fork(void) {
    gs_result_pins_retire_all();
    gs_result_pins_sweep(false);
}

// These run before any handlers of CUDA's, since they are registered after them.
static void install_fork_handlers(void) {
    pthread_atfork(unpin_before_fork, gs_result_pins_retire_all, NULL);
}

// A GPU that shares the CPU's page tables pins nothing, and would find no pages at an alias.
static bool can_alias(int *device) {
    int shares_page_tables = 1;
    return cudaGetDevice(device) == cudaSuccess &&
           cudaDeviceGetAttribute(&shares_page_tables,
                                  cudaDevAttrPageableMemoryAccessUsesHostPageTables,
                                  *device) == cudaSuccess &&
           !shares_page_tables;
}

// Returns whether the buffer's pages are now pinned at the alias. If they cannot be moved back, the
// buffer does with fresh ones, since it holds nothing yet.
static bool pin_at_alias(gs_result_pin *pin, char *buffer) {
    pin->alias = gs_pages_map(0, pin->bytes);
    if (!pin->alias || !gs_pages_move(pin->alias, buffer, pin->bytes)) {
        return false;
    }
    const bool is_pinned =
        gs_cuda(cudaHostRegister(pin->alias, pin->bytes, cudaHostRegisterPortable),
                "pin a result") == GS_OK;
    if (!gs_pages_move(buffer, pin->alias, pin->bytes)) {
        pin->is_retired = true;
    }
    (void)mprotect(pin->alias, pin->bytes, PROT_NONE);
    return is_pinned;
}

static gs_result_pin *make_pin(char *buffer, size_t bytes, size_t max_pinned_bytes) {
    gs_result_pin *pin = pins;
    while (!take(pin, FREE)) {
        if (++pin == pins + MAX_PINS) {
            return NULL;
        }
    }
    pthread_once(&fork_handlers_once, install_fork_handlers);
    pin->buffer = buffer;
    pin->is_retired = false;
    pin->bytes = bytes;
    pin->alias = NULL;
    const size_t total_bytes = atomic_fetch_add(&pinned_bytes, bytes) + bytes;
    if (total_bytes > max_pinned_bytes || !can_alias(&pin->device) || !pin_at_alias(pin, buffer)) {
        free_pin(pin);
        return NULL;
    }
    return pin;
}

// Finds the pin of `buffer`, and on the way retires those that have long been idle.
static gs_result_pin *find_pin(const char *buffer, size_t hold) {
    for (gs_result_pin *pin = pins; pin < pins + MAX_PINS; pin++) {
        if (pin->buffer == buffer && !pin->is_retired && take(pin, IDLE)) {
            if (pin->buffer == buffer) {
                return pin;
            }
            pin->state = IDLE;
        } else if (pin->state == IDLE && pin->last_hold + MAX_IDLE_HOLDS < hold) {
            pin->is_retired = true;
        }
    }
    return NULL;
}

gs_result_pin *gs_result_pin_hold(char *buffer, size_t bytes, size_t max_pinned_bytes) {
    (void)madvise(buffer, bytes, MADV_DONTFORK);
    const size_t hold = ++hold_count;
    gs_result_pin *pin = find_pin(buffer, hold);
    // If the buffer's last owner gave its pages back to the system, the pin has the only copy.
    if (pin && !gs_pages_are_resident(buffer, bytes)) {
        pin->is_retired = true;
    }
    pin = pin ? pin : make_pin(buffer, bytes, max_pinned_bytes);
    if (pin && !pin->is_retired) {
        pin->last_hold = hold;
        return pin;
    }
    if (pin) {
        pin->state = IDLE;
    }
    (void)madvise(buffer, bytes, MADV_DOFORK);
    return NULL;
}

void gs_result_pin_let_go(gs_result_pin *pin) {
    (void)madvise(pin->buffer, pin->bytes, MADV_DOFORK);
    pin->state = IDLE;
}

char *gs_result_pin_alias_of(const gs_result_pin *pin, const char *data, size_t bytes) {
    const size_t offset = (uintptr_t)data - (uintptr_t)pin->buffer;
    return offset < pin->bytes && bytes <= pin->bytes - offset ? pin->alias + offset : NULL;
}
