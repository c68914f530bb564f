// Keeps the pages of some result buffers pinned from call to call, so that downloads can go
// straight into them.
//
// A result must still behave as ordinary memory. If CUDA knew its address to be pinned, its owner
// could not pin it, and other libraries' copies from it would return before they had read it. So
// the pages are moved to a second address, the *alias*, pinned there, and moved back. The GPU goes
// on reaching them at the alias, where the CPU has nothing.
//
// A pin is *retired* when its buffer may lose those pages, and is never used again. Unpinning waits
// for all the device's streams, so it is put off until a call ends with the device idle.
#pragma once

#include <stdbool.h>
#include <stddef.h>

typedef struct gs_result_pin gs_result_pin;

// Holds the pin of a buffer for one call, first making it if `max_pinned_bytes` leaves room.
// Returns NULL if there is none. No other thread may be using the buffer, and a child that is
// forked before gs_result_pin_let_go does not inherit it.
gs_result_pin *gs_result_pin_hold(char *buffer, size_t bytes, size_t max_pinned_bytes);
void gs_result_pin_let_go(gs_result_pin *pin);

// Returns where the link reaches `bytes` at `data`, or NULL if they are not in the pin's buffer.
char *gs_result_pin_alias_of(const gs_result_pin *pin, const char *data, size_t bytes);

// Retires the pin of `buffer`, if it has one. This takes no lock, and makes no call of CUDA's.
void gs_result_pin_retire(const char *buffer);
void gs_result_pins_retire_all(void);

// Unpins what is retired. Unless `may_wait`, it leaves the pins of a busy device for another time.
void gs_result_pins_sweep(bool may_wait);
