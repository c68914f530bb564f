// The stand-in's streams, events and copies.
#include "tests/standin/standin.h"

#include <pthread.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#define MAX_STREAMS 16
// As in CUDA, the host waits when a stream has about so many steps left to run.
#define MAX_PENDING_STEPS 1024

// A point in a stream: reached once that many of its steps have run.
typedef struct {
    cudaStream_t stream;
    size_t position;
} point;

// An event of the whole device has a point in each stream, and one in the neighbour's work.
struct CUevent_st {
    point points[MAX_STREAMS];
    size_t neighbour_position;
};

typedef struct step {
    struct step *next;
    point awaited;
    void (*run)(const void *);
    max_align_t argument[];
} step;

struct CUstream_st {
    bool exists;
    int device;
    step *first, *last;
    size_t queued, finished;
    unsigned eagerness; // Out of 8. It changes now and then, so that each stream lags in turn.
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
// The first are the devices' default streams, which here wait for no other.
static struct CUstream_st streams[MAX_STREAMS] = {{.exists = true, .device = 0},
                                                  {.exists = true, .device = 1}};

static cudaStream_t resolve(cudaStream_t stream) {
    return stream == cudaStreamLegacy ? &streams[standin_current_device()] : stream;
}

static uint64_t random_state = 1;

void standin_seed(unsigned seed) {
    pthread_mutex_lock(&lock);
    random_state = seed;
    pthread_mutex_unlock(&lock);
}

unsigned standin_random(void) {
    random_state = random_state * 6364136223846793005U + 1442695040888963407U;
    return (unsigned)(random_state >> 33);
}

static unsigned random_below(unsigned bound) {
    return standin_random() % bound;
}

static bool is_reached(point place) {
    return !place.stream || place.stream->finished >= place.position;
}

static size_t neighbour_queued, neighbour_finished, neighbour_wait_count;

void standin_set_neighbour_busy(bool is_busy) {
    pthread_mutex_lock(&lock);
    neighbour_finished = neighbour_queued;
    neighbour_queued += is_busy;
    pthread_mutex_unlock(&lock);
}

size_t standin_neighbour_wait_count(void) {
    pthread_mutex_lock(&lock);
    const size_t count = neighbour_wait_count;
    pthread_mutex_unlock(&lock);
    return count;
}

static void run_some_steps(void) {
    for (cudaStream_t stream = streams; stream < streams + MAX_STREAMS; stream++) {
        if (stream->eagerness == 0 || random_below(64) == 0) {
            stream->eagerness = random_below(2) ? 8 : 1;
        }
        while (stream->first && stream->device == standin_current_device() &&
               is_reached(stream->first->awaited) && random_below(8) < stream->eagerness) {
            step *done = stream->first;
            if (done->run) {
                done->run(done->argument);
            }
            stream->first = done->next;
            stream->finished++;
            free(done);
        }
    }
}

static cudaError_t append(cudaStream_t stream, const step *header, const void *argument,
                          size_t bytes) {
    stream = resolve(stream);
    standin_require(stream->device == standin_current_device(),
                    "not a stream of the current device");
    if (standin_should_fail()) {
        return cudaErrorUnknown;
    }
    step *added = standin_temporary(sizeof *added + bytes);
    *added = *header;
    if (argument) {
        memcpy(added->argument, argument, bytes);
    }
    pthread_mutex_lock(&lock);
    *(stream->first ? &stream->last->next : &stream->first) = added;
    stream->last = added;
    stream->queued++;
    while (stream->queued - stream->finished > MAX_PENDING_STEPS) {
        run_some_steps();
    }
    pthread_mutex_unlock(&lock);
    return cudaSuccess;
}

cudaError_t standin_enqueue(cudaStream_t stream, void (*run)(const void *), const void *argument,
                            size_t argument_bytes) {
    return append(stream, &(step){.run = run}, argument, argument_bytes);
}

// The host touches device memory only under the lock, since another device's kernel may hide it.
void standin_poison(void *data, size_t bytes) {
    pthread_mutex_lock(&lock);
    memset(data, STANDIN_POISON, bytes);
    pthread_mutex_unlock(&lock);
}

bool standin_is_idle(void) {
    bool is_idle = true;
    pthread_mutex_lock(&lock);
    for (size_t i = 0; i < MAX_STREAMS; i++) {
        is_idle &= !streams[i].first;
    }
    pthread_mutex_unlock(&lock);
    return is_idle;
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t *pStream, unsigned flags) {
    standin_require(flags == cudaStreamNonBlocking, "a stream would wait for other libraries");
    if (standin_should_fail()) {
        return cudaErrorUnknown;
    }
    pthread_mutex_lock(&lock);
    cudaStream_t stream = streams;
    while (stream->exists) {
        standin_require(++stream < streams + MAX_STREAMS, "streams are leaking");
    }
    *stream = (struct CUstream_st){.exists = true, .device = standin_current_device()};
    pthread_mutex_unlock(&lock);
    *pStream = stream;
    return cudaSuccess;
}

cudaError_t cudaStreamCreateWithPriority(cudaStream_t *pStream, unsigned flags, int priority) {
    (void)priority;
    return cudaStreamCreateWithFlags(pStream, flags);
}

cudaError_t cudaStreamDestroy(cudaStream_t stream) {
    pthread_mutex_lock(&lock);
    stream->exists = false;
    pthread_mutex_unlock(&lock);
    return cudaSuccess;
}

// As in CUDA, nothing is left running even when this fails.
cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
    pthread_mutex_lock(&lock);
    while (resolve(stream)->first) {
        run_some_steps();
    }
    pthread_mutex_unlock(&lock);
    return standin_should_fail() ? cudaErrorUnknown : cudaSuccess;
}

cudaError_t cudaStreamQuery(cudaStream_t stream) {
    pthread_mutex_lock(&lock);
    const bool has_work = resolve(stream)->first;
    pthread_mutex_unlock(&lock);
    return has_work ? cudaErrorNotReady : cudaSuccess;
}

void standin_await_neighbour(void) {
    pthread_mutex_lock(&lock);
    neighbour_wait_count += neighbour_queued - neighbour_finished;
    neighbour_finished = neighbour_queued;
    pthread_mutex_unlock(&lock);
}

void standin_drain_device(void) {
    standin_await_neighbour();
    pthread_mutex_lock(&lock);
    for (cudaStream_t stream = streams; stream < streams + MAX_STREAMS; stream++) {
        while (stream->first && stream->device == standin_current_device()) {
            run_some_steps();
        }
    }
    pthread_mutex_unlock(&lock);
}

cudaError_t cudaDeviceSynchronize(void) {
    standin_drain_device();
    return standin_should_fail() ? cudaErrorUnknown : cudaSuccess;
}

cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned flags) {
    (void)flags;
    return append(stream, &(step){.awaited = event->points[0]}, NULL, 0);
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t *event, unsigned flags) {
    (void)flags;
    if (standin_should_fail()) {
        return cudaErrorUnknown;
    }
    *event = calloc(1, sizeof **event);
    return cudaSuccess;
}

cudaError_t cudaEventDestroy(cudaEvent_t event) {
    free(event);
    return cudaSuccess;
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
    if (standin_should_fail()) {
        return cudaErrorUnknown;
    }
    *event = (struct CUevent_st){.points = {{resolve(stream), resolve(stream)->queued}}};
    return cudaSuccess;
}

cudaError_t standin_record_device(cudaEvent_t event) {
    if (standin_should_fail()) {
        return cudaErrorUnknown;
    }
    pthread_mutex_lock(&lock);
    for (size_t i = 0; i < MAX_STREAMS; i++) {
        const bool is_here = streams[i].device == standin_current_device();
        event->points[i] = (point){is_here ? &streams[i] : NULL, streams[i].queued};
    }
    event->neighbour_position = neighbour_queued;
    pthread_mutex_unlock(&lock);
    return cudaSuccess;
}

static bool poll_event(cudaEvent_t event) {
    pthread_mutex_lock(&lock);
    run_some_steps();
    bool is_done = neighbour_finished >= event->neighbour_position;
    for (size_t i = 0; i < MAX_STREAMS; i++) {
        is_done &= is_reached(event->points[i]);
    }
    pthread_mutex_unlock(&lock);
    return is_done;
}

// NOLINTNEXTLINE(readability-non-const-parameter): the signature is CUDA's.
cudaError_t cudaThreadExchangeStreamCaptureMode(enum cudaStreamCaptureMode *mode) {
    (void)mode;
    return cudaSuccess;
}

cudaError_t cudaEventQuery(cudaEvent_t event) {
    if (!poll_event(event)) {
        return cudaErrorNotReady;
    }
    return standin_should_fail() ? cudaErrorUnknown : cudaSuccess;
}

typedef struct {
    void *to;
    const void *from;
    size_t bytes;
} copy;

static void run_copy(const void *argument) {
    const copy *move = argument;
    memcpy(move->to, move->from, move->bytes);
}

// The host's side must be pinned when the copy runs, as well as when it is queued.
static void run_upload(const void *argument) {
    const copy *move = argument;
    memcpy(move->to, standin_pages_of(move->from, move->bytes), move->bytes);
}

static void run_download(const void *argument) {
    const copy *move = argument;
    memcpy(standin_pages_of(move->to, move->bytes), move->from, move->bytes);
}

static void run_staged_copy(const void *argument) {
    const copy *move = argument;
    memcpy(move->to, move + 1, move->bytes);
}

// The one way to use memory that is not pinned. As in CUDA, the host's side is done on return.
static cudaError_t copy_pageable(copy move, cudaStream_t stream) {
    if (standin_is_device_memory(move.from, move.bytes)) {
        const cudaError_t error = cudaStreamSynchronize(stream);
        pthread_mutex_lock(&lock);
        run_copy(&move);
        pthread_mutex_unlock(&lock);
        return error;
    }
    standin_require_device_memory(move.to, move.bytes);
    copy *staged = standin_temporary(sizeof move + move.bytes);
    *staged = move;
    memcpy(staged + 1, move.from, move.bytes);
    const cudaError_t error =
        standin_enqueue(stream, run_staged_copy, staged, sizeof move + move.bytes);
    free(staged);
    return error;
}

cudaError_t cudaMemcpyAsync(void *dst, const void *src, size_t count, enum cudaMemcpyKind kind,
                            cudaStream_t stream) {
    if (kind == cudaMemcpyDefault) {
        return copy_pageable((copy){dst, src, count}, stream);
    }
    const copy move = {dst, src, count};
    if (kind == cudaMemcpyDeviceToDevice) {
        standin_require_device_memory(dst, count);
        standin_require_device_memory(src, count);
        return standin_enqueue(stream, run_copy, &move, sizeof move);
    }
    const bool is_upload = kind == cudaMemcpyHostToDevice;
    standin_require_device_memory(is_upload ? dst : src, count);
    (void)standin_pages_of(is_upload ? src : dst, count);
    return standin_enqueue(stream, is_upload ? run_upload : run_download, &move, sizeof move);
}

static void run_clear(const void *argument) {
    const copy *move = argument;
    memset(move->to, 0, move->bytes);
}

cudaError_t cudaMemsetAsync(void *devPtr, int value, size_t count, cudaStream_t stream) {
    standin_require(value == 0, "only clearing is supported");
    standin_require_device_memory(devPtr, count);
    return standin_enqueue(stream, run_clear, &(copy){devPtr, NULL, count}, sizeof(copy));
}
