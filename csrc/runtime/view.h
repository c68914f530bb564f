// A strided array, as NumPy describes one. Nothing need be aligned.
#pragma once

#include <stdbool.h>
#include <stddef.h>

// NumPy's 64, and one for the parts of an element that is wider than any machine word.
#define GS_MAX_DIMS 65

typedef struct {
    char *data;
    size_t element_bytes; // In host memory: 1, 2, 4, 8 or 16.
    size_t swap_bytes;    // Each word of this width is in the other byte order; 0 if native.
    bool may_be_file;     // Host memory that NumPy did not allocate, such as a mapped file.
    int ndim;
    size_t shape[GS_MAX_DIMS];
    ptrdiff_t strides[GS_MAX_DIMS]; // In bytes. Zero and negative are allowed.
} gs_view;

size_t gs_view_size(const gs_view *view);
size_t gs_view_bytes(const gs_view *view);

// Keeps `length` entries of dimension `dim`, from `first` on.
void gs_view_narrow(gs_view *view, int dim, size_t first, size_t length);

// Dimension i of the result is dimension order[i] of `view`. Those of length 1 may be left out.
gs_view gs_view_transposed(const gs_view *view, const int *order, int ndim);

// Lists the dimensions whose length is not 1, from the slowest in memory to the fastest. Returns
// how many. Those of length 0 are kept, or an empty view would seem to have elements.
int gs_view_memory_order(const gs_view *view, int *order);

// With its dimensions in that order, which is the quickest to copy it in.
gs_view gs_view_in_memory_order(const gs_view *view);

// Where its elements are once they have been copied to `data` in that order, in native byte order.
gs_view gs_view_packed_in_memory_order(const gs_view *view, char *data);

// The same elements in the same order, in as few dimensions as possible, and at least one.
gs_view gs_view_collapsed(const gs_view *view);

// Whether the elements fill the gs_view_bytes at `data`, in some order.
bool gs_view_is_dense(const gs_view *view);

// Whether they fill it in C order.
bool gs_view_is_packed(const gs_view *view);

// Whether every element starts at a multiple of `word_bytes`, which is a power of two.
bool gs_view_is_aligned(const gs_view *view, size_t word_bytes);

// Sets the strides for C order, with no gaps.
void gs_view_set_packed_strides(gs_view *view);

// A packed view of `data` with the shape of `model`.
gs_view gs_view_packed_like(const gs_view *model, char *data, size_t element_bytes);

// False only if two views, neither of them empty, share no byte.
// It tells blocks of one matrix apart.
bool gs_views_may_overlap(const gs_view *a, const gs_view *b);
