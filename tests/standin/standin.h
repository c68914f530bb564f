// A stand-in for CUDA and the launchers, so that the runtime can be tested without a GPU. It says
// nothing about kernels.
//
// Streams are deferred: work runs only while the host polls or waits, in a random order that
// honours nothing but streams and events, so a missing dependency gives a wrong result. Misuse that
// real CUDA would tolerate, such as a copy from memory that is not pinned, aborts.
//
// STANDIN_DRIVER, STANDIN_DEVICES and STANDIN_CAPABILITY override what it reports.
#pragma once

#include <cuda_runtime_api.h>
#include <stdbool.h>
#include <stddef.h>

#define STANDIN_DEVICES 2

// Makes the Nth call from now fail, counting from 1. 0 cancels it.
void standin_fail_call(long n);
bool standin_failure_is_pending(void);

// As if another process took or gave back memory.
void standin_set_capacity(int device, size_t bytes);

size_t standin_allocated_bytes(int device);
size_t standin_free_bytes(int device);
size_t standin_pinned_bytes(void);
size_t standin_plan_count(void);
size_t standin_parcel_bytes(void); // What packed downloads have taken on the link so far.
bool standin_has_context(int device);
bool standin_has_started(void);
bool standin_is_idle(void);

// This thread's device, or -1.
int standin_current_device(void);

// Between the stand-in's own files.

// Fills the buffers that a real kernel may leave in any state.
#define STANDIN_SPOILED 0xA5

// Counts a call, and tells whether it is the one to fail.
bool standin_should_fail(void);
void standin_require(bool condition, const char *complaint);
void standin_require_device_memory(const void *data, size_t bytes);
bool standin_is_device_memory(const void *data, size_t bytes);
bool standin_is_pinned(const void *data, size_t bytes);

// Runs all that is queued on the current device so far.
void standin_drain_device(void);

// The unscaled transform of `length` values that lie `stride` apart, in place.
void standin_dft(double _Complex *values, size_t length, size_t stride, bool is_inverse);

// An array of floats or doubles, by index.
double standin_read(const void *data, bool is_double, size_t i);
void standin_write(void *data, bool is_double, size_t i, double value);

// Zeroed, and never NULL.
void *standin_temporary(size_t bytes);

// Queues run(a copy of `argument`).
cudaError_t standin_enqueue(cudaStream_t stream, void (*run)(const void *), const void *argument,
                            size_t argument_bytes);
