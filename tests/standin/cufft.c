// The stand-in's cuFFT. It holds device memory, demands a work area and clobbers what the real one
// may.
#include "tests/standin/standin.h"

#include <complex.h>
#include <math.h>
#include <pthread.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "csrc/runtime/cufft_abi.h"

#define MAX_PLANS 80
#define TABLE_BYTES 4096

gs_cufft_get_version cufftGetVersion;
gs_cufft_create cufftCreate;
gs_cufft_destroy cufftDestroy;
gs_cufft_set_auto_allocation cufftSetAutoAllocation;
gs_cufft_make_plan cufftXtGetSizeMany;
gs_cufft_make_plan cufftXtMakePlanMany;
gs_cufft_set_stream cufftSetStream;
gs_cufft_set_work_area cufftSetWorkArea;
gs_cufft_execute cufftXtExec;

typedef struct {
    bool exists, takes_reals, gives_reals, is_double, is_inverse;
    int rank;
    size_t lengths[3], size, count, work_bytes;
    void *tables, *work_area, *input, *output;
    cudaStream_t stream;
} plan;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static plan plans[MAX_PLANS];

static double read_number(const void *data, bool is_double, size_t i) {
    return is_double ? ((const double *)data)[i] : ((const float *)data)[i];
}

static void write_number(void *data, bool is_double, size_t i, double value) {
    if (is_double) {
        ((double *)data)[i] = value;
    } else {
        ((float *)data)[i] = (float)value;
    }
}

// The unscaled transform of `length` values that lie `stride` apart, in place. It makes one pass
// of Stockham's algorithm for each prime factor.
static void dft(double complex *values, size_t length, size_t stride, bool is_inverse) {
    double complex *roots = standin_temporary(2 * length * sizeof *roots);
    double complex *before = roots + length;
    for (size_t i = 0; i < length; i++) {
        roots[i] = cexp((is_inverse ? 2 : -2) * M_PI * I * (double)i / (double)length);
    }
    for (size_t span = 1, radix = 2; span < length; span *= radix) {
        while (length / span % radix != 0) {
            radix++;
        }
        for (size_t i = 0; i < length; i++) {
            before[i] = values[i * stride];
        }
        for (size_t i = 0; i < length; i++) {
            const size_t first = i / (span * radix) * span + i % span;
            const size_t step = i % (span * radix) * (length / span / radix);
            double complex sum = 0;
            for (size_t j = 0; j < radix; j++) {
                sum += before[first + j * (length / radix)] * roots[j * step % length];
            }
            values[i * stride] = sum;
        }
    }
    free(roots);
}

size_t standin_plan_count(void) {
    size_t count = 0;
    pthread_mutex_lock(&lock);
    for (int i = 0; i < MAX_PLANS; i++) {
        count += plans[i].exists;
    }
    pthread_mutex_unlock(&lock);
    return count;
}

int cufftGetVersion(int *version) {
    const char *setting = getenv("STANDIN_CUFFT");
    *version = setting ? (int)strtol(setting, NULL, 10) : 11400;
    return GS_CUFFT_SUCCESS;
}

int cufftCreate(int *handle) {
    if (standin_should_fail()) {
        return GS_CUFFT_INTERNAL_ERROR;
    }
    pthread_mutex_lock(&lock);
    for (*handle = 0; plans[*handle].exists;) {
        standin_require(++*handle < MAX_PLANS, "plans are leaking");
    }
    plans[*handle] = (plan){.exists = true};
    pthread_mutex_unlock(&lock);
    return GS_CUFFT_SUCCESS;
}

int cufftDestroy(int handle) {
    standin_require(plans[handle].exists && !plans[handle].stream,
                    "a dead plan, or one with a stream");
    if (plans[handle].tables) {
        (void)cudaFree(plans[handle].tables);
    }
    pthread_mutex_lock(&lock);
    plans[handle].exists = false;
    pthread_mutex_unlock(&lock);
    return GS_CUFFT_SUCCESS;
}

int cufftSetAutoAllocation(int handle, int allocates) {
    standin_require(plans[handle].exists && !allocates, "cuFFT would allocate uncounted memory");
    return GS_CUFFT_SUCCESS;
}

// Of the spectra, or of the reals.
static size_t array_bytes(const plan *p, bool is_real) {
    const size_t last = p->lengths[p->rank - 1];
    const size_t spectrum_numbers = p->takes_reals || p->gives_reals ? last + 2 : 2 * last;
    const size_t numbers = is_real ? last : spectrum_numbers;
    return p->count * (p->size / last) * numbers * (p->is_double ? 8 : 4);
}

// NOLINTBEGIN(readability-non-const-parameter): the signature is cuFFT's.
int cufftXtGetSizeMany(int handle, int rank, long long *lengths, long long *input_embedding,
                       long long input_stride, long long input_distance, cudaDataType input_type,
                       long long *output_embedding, long long output_stride,
                       long long output_distance, cudaDataType output_type, long long count,
                       size_t *work_bytes, cudaDataType execution_type) {
    // NOLINTEND(readability-non-const-parameter)
    standin_require(!input_embedding && !output_embedding && input_stride == 1 &&
                        output_stride == 1 && input_distance == 0 && output_distance == 0,
                    "only packed arrays are supported");
    plan *p = &plans[handle];
    p->takes_reals = input_type != execution_type;
    p->gives_reals = output_type != execution_type;
    p->is_double = execution_type == CUDA_C_64F;
    p->rank = rank;
    p->count = (size_t)count;
    p->size = 1;
    for (int axis = 0; axis < rank; axis++) {
        p->size *= p->lengths[axis] = (size_t)lengths[axis];
    }
    standin_require(input_type == output_type || lengths[rank - 1] % 2 == 0, "an odd real length");
    *work_bytes = p->work_bytes = p->size > 64 ? array_bytes(p, false) : 0;
    return GS_CUFFT_SUCCESS;
}

int cufftXtMakePlanMany(int handle, int rank, long long *lengths, long long *input_embedding,
                        long long input_stride, long long input_distance, cudaDataType input_type,
                        long long *output_embedding, long long output_stride,
                        long long output_distance, cudaDataType output_type, long long count,
                        size_t *work_bytes, cudaDataType execution_type) {
    (void)cufftXtGetSizeMany(handle, rank, lengths, input_embedding, input_stride, input_distance,
                             input_type, output_embedding, output_stride, output_distance,
                             output_type, count, work_bytes, execution_type);
    return cudaMalloc(&plans[handle].tables, TABLE_BYTES) == cudaSuccess ? GS_CUFFT_SUCCESS
                                                                         : GS_CUFFT_ALLOC_FAILED;
}

int cufftSetStream(int handle, cudaStream_t stream) {
    plans[handle].stream = stream;
    return GS_CUFFT_SUCCESS;
}

int cufftSetWorkArea(int handle, void *work_area) {
    plans[handle].work_area = work_area;
    return GS_CUFFT_SUCCESS;
}

static void transform_one(const plan *p, size_t item, double complex *values) {
    const size_t last = p->lengths[p->rank - 1];
    const size_t half = last / 2 + 1;
    for (size_t i = 0; i < p->size; i++) {
        const size_t bin = i % last;
        const size_t at =
            p->gives_reals ? (item * p->size + i) / last * half + bin : item * p->size + i;
        if (p->takes_reals) {
            values[i] = read_number(p->input, p->is_double, at);
        } else if (!p->gives_reals || bin < half) {
            ((double *)&values[i])[0] = read_number(p->input, p->is_double, 2 * at);
            ((double *)&values[i])[1] = read_number(p->input, p->is_double, 2 * at + 1);
            values[i] *= p->gives_reals && bin > 0 && bin + 1 < half ? 2 : 1;
        } else {
            values[i] = 0;
        }
    }
    size_t stride = p->size;
    for (int axis = 0; axis < p->rank; axis++) {
        const size_t length = p->lengths[axis];
        stride /= length;
        for (size_t line = 0; line < p->size / length; line++) {
            dft(values + line / stride * stride * length + line % stride, length, stride,
                p->is_inverse);
        }
    }
    for (size_t i = 0; i < p->size; i++) {
        const size_t at =
            p->takes_reals ? (item * p->size + i) / last * half + i % last : item * p->size + i;
        if (p->gives_reals) {
            write_number(p->output, p->is_double, at, creal(values[i]));
        } else if (!p->takes_reals || i % last < half) {
            write_number(p->output, p->is_double, 2 * at, creal(values[i]));
            write_number(p->output, p->is_double, 2 * at + 1, cimag(values[i]));
        }
    }
}

static void run_plan(const void *argument) {
    const plan *p = argument;
    double complex *values = standin_temporary(p->size * sizeof *values);
    if (p->work_bytes > 0) {
        memset(p->work_area, -1, p->work_bytes);
    }
    for (size_t item = 0; item < p->count; item++) {
        transform_one(p, item, values);
    }
    if (p->gives_reals) {
        memset(p->input, -1, array_bytes(p, false));
    }
    free(values);
}

int cufftXtExec(int handle, void *input, void *output, int direction) {
    plan p = plans[handle];
    p.input = input;
    p.output = output;
    p.is_inverse = direction == GS_CUFFT_INVERSE;
    standin_require(((uintptr_t)input | (uintptr_t)output) % (p.is_double ? 16 : 8) == 0,
                    "an array that is not aligned to a complex number");
    standin_require_device_memory(p.tables, TABLE_BYTES);
    standin_require_device_memory(input, array_bytes(&p, p.takes_reals));
    standin_require_device_memory(output, array_bytes(&p, p.gives_reals));
    if (p.work_bytes > 0) {
        standin_require_device_memory(p.work_area, p.work_bytes);
    }
    return standin_enqueue(p.stream, run_plan, &p, sizeof p) == cudaSuccess
               ? GS_CUFFT_SUCCESS
               : GS_CUFFT_INTERNAL_ERROR;
}
