// A view describes a strided array as NumPy does, and does not own its memory. Neither the data nor
// the strides need be aligned.
#pragma once

#include <stdbool.h>
#include <stddef.h>

// NumPy allows 64 dimensions. One more splits an element that is wider than any machine word.
#define GS_MAX_DIMS 65

typedef struct {
    char *data;
    size_t element_bytes; // In host memory: 1, 2, 4, 8 or 16.
    size_t swap_bytes;    // Each word of this width is in the other byte order; 0 if native.
    // True for host memory that NumPy did not allocate, such as a mapped file.
    bool may_be_file;
    int ndim;
    size_t shape[GS_MAX_DIMS];
    ptrdiff_t strides[GS_MAX_DIMS]; // In bytes. Zero and negative are allowed.
} gs_view;

size_t gs_view_size(const gs_view *view);
size_t gs_view_bytes(const gs_view *view);

// Keeps `length` entries of dimension `dim`, from `first` on.
void gs_view_narrow(gs_view *view, int dim, size_t first, size_t length);

// Adds a dimension before `dim`, or after the last. The view must have room for it.
void gs_view_insert(gs_view *view, int dim, size_t length, ptrdiff_t stride);

// Returns a view whose dimension i is dimension order[i] of `view`. `order` may leave out
// dimensions of length 1.
gs_view gs_view_transposed(const gs_view *view, const int *order, int ndim);

// Fills `order` with the dimensions whose length is not 1, from the slowest in memory to the
// fastest, and returns their count. Dimensions of length 0 are kept, or an empty view would seem to
// have elements.
int gs_view_memory_order(const gs_view *view, int *order);

// Returns `view` with its dimensions in memory order, which is the quickest order to copy it in.
gs_view gs_view_in_memory_order(const gs_view *view);

// Returns a view of the elements of `view` after they have been copied to `data` in memory order
// and in native byte order.
gs_view gs_view_packed_in_memory_order(const gs_view *view, char *data);

// Returns a view of the same elements in the same order, with as few dimensions as possible but at
// least one.
gs_view gs_view_collapsed(const gs_view *view);

// Returns whether the elements fill the gs_view_bytes at `data` without gaps, in any order of axes.
bool gs_view_is_dense(const gs_view *view);

// Returns whether the elements lie without gaps in C order.
bool gs_view_is_packed(const gs_view *view);

// Returns whether every element starts at a multiple of `word_bytes`, which is a power of two.
bool gs_view_is_aligned(const gs_view *view, size_t word_bytes);

// Sets the strides for C order, with no gaps.
void gs_view_set_packed_strides(gs_view *view);

// Returns a packed view of `data` with the shape of `model`.
gs_view gs_view_packed_like(const gs_view *model, char *data, size_t element_bytes);

// Returns false only if the views certainly share no byte. Neither view may be empty. Blocks that
// lie side by side in one matrix are recognised as separate.
bool gs_views_may_overlap(const gs_view *a, const gs_view *b);
