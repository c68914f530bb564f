// The part of DLPack 1's binary interface that the binding uses. The layouts are the standard's.
#pragma once

#include <stdint.h>

#define DL_MAJOR_VERSION 1

#define DL_CUDA 2
#define DL_CUDA_MANAGED 13

#define DL_IS_READ_ONLY 1U
#define DL_IS_COPIED 2U

#define DL_LEGACY_CAPSULE "dltensor"
#define DL_VERSIONED_CAPSULE "dltensor_versioned"
#define DL_EXCHANGE_CAPSULE "dlpack_exchange_api"

typedef struct {
    uint32_t major;
    uint32_t minor;
} dl_version;

typedef struct {
    void *data;
    int32_t device_type;
    int32_t device;
    int32_t ndim;
    uint8_t type_code;
    uint8_t type_bits;
    uint16_t type_lanes;
    int64_t *shape;
    int64_t *strides; // In elements. NULL means C order.
    uint64_t byte_offset;
} dl_tensor;

typedef struct dl_legacy {
    dl_tensor tensor;
    void *context;
    void (*deleter)(struct dl_legacy *self);
} dl_legacy;

typedef struct dl_versioned {
    dl_version version;
    void *context;
    void (*deleter)(struct dl_versioned *self);
    uint64_t flags;
    dl_tensor tensor;
} dl_versioned;

// A type's __dlpack_c_exchange_api__, which spares calls through Python. No function synchronises.
// Each returns 0, or -1 with an exception set.
typedef struct {
    dl_version version;
    void *previous_table;
    void *allocate;
    void *export_owned;
    int (*import_owned)(dl_versioned *tensor, void **object);
    int (*export_borrowed)(void *object, dl_tensor *tensor); // May be NULL.
    int (*current_stream)(int32_t device_type, int32_t device, void **stream);
} dl_exchange;
