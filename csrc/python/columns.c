// The gpusort._core.buffers.Buffers of a request, as the engine's columns.
#include "csrc/python/binding.h"

// The members of a Chunk, which is read as a tuple because a table may have many thousands.
enum { LENGTH, FIRST, VALIDITY, VALUES, FIRST_TEXT, TEXT_COUNT, CHUNK_MEMBERS };

// The memory stays where it is for as long as its object lives, which the request sees to.
static bool read_bytes(PyObject *object, gs_bytes *bytes) {
    if (object == Py_None) {
        return true;
    }
    if (PyArray_Check(object)) { // An array of times offers no buffer.
        PyArrayObject *array = (PyArrayObject *)object;
        *bytes = (gs_bytes){PyArray_BYTES(array), (size_t)PyArray_NBYTES(array)};
        return PyArray_IS_C_CONTIGUOUS(array) || gs_py_refuse("a chunk's array must be packed");
    }
    Py_buffer buffer;
    if (PyObject_GetBuffer(object, &buffer, PyBUF_SIMPLE) < 0) {
        return false;
    }
    *bytes = (gs_bytes){buffer.buf, (size_t)buffer.len};
    PyBuffer_Release(&buffer);
    return true;
}

// A lone chunk that is an array may have any strides and byte order, and may be on a device.
static bool read_lone_array(PyObject *array, const gs_chunk *chunk, size_t item_bytes,
                            gs_operand *values) {
    if (!gs_py_read_operand(array, values, NULL)) {
        return false;
    }
    if (values->view.ndim != (values->has_codec ? 1 : 2) || values->item_bytes != item_bytes ||
        chunk->first + chunk->length > values->view.shape[0]) {
        return gs_py_refuse("a chunk reaches outside its array");
    }
    gs_view_narrow(&values->view, 0, chunk->first, chunk->length);
    return true;
}

static bool read_chunk(PyObject *tuple, const gs_table_column *column, gs_chunk *chunk,
                       gs_operand *values) {
    if (PyTuple_Size(tuple) != CHUNK_MEMBERS) {
        return gs_py_refuse("a chunk is not a Chunk");
    }
    chunk->length = gs_py_to_size(PyTuple_GetItem(tuple, LENGTH));
    chunk->first = gs_py_to_size(PyTuple_GetItem(tuple, FIRST));
    chunk->first_text = gs_py_to_size(PyTuple_GetItem(tuple, FIRST_TEXT));
    chunk->text_count = gs_py_to_size(PyTuple_GetItem(tuple, TEXT_COUNT));
    if (PyErr_Occurred() || !read_bytes(PyTuple_GetItem(tuple, VALIDITY), &chunk->validity)) {
        return false;
    }
    PyObject *given = PyTuple_GetItem(tuple, VALUES);
    const bool is_array = PyArray_Check(given) || gs_py_as_view(given);
    return column->chunk_count == 1 && column->layout <= GS_CODES && is_array
               ? read_lone_array(given, chunk, column->item_bytes, values)
               : read_bytes(given, &chunk->values);
}

static bool read_lists(PyObject *chunk_list, PyObject *text_list, gs_table_column *column,
                       gs_operand *inputs) {
    const size_t text_count = (size_t)PyList_Size(text_list);
    column->chunk_count = (size_t)PyList_Size(chunk_list);
    gs_chunk *chunks = PyMem_Calloc(column->chunk_count, sizeof *chunks);
    gs_bytes *texts = PyMem_Calloc(text_count, sizeof *texts);
    bool is_read = (chunks && texts) || PyErr_NoMemory();
    for (size_t i = 0; is_read && i < column->chunk_count; i++) {
        is_read = read_chunk(PyList_GetItem(chunk_list, (Py_ssize_t)i), column, &chunks[i],
                             &inputs[GS_VALUES]);
    }
    for (size_t i = 0; is_read && i < text_count; i++) {
        is_read = read_bytes(PyList_GetItem(text_list, (Py_ssize_t)i), &texts[i]);
    }
    if (is_read) {
        const gs_status status = gs_describe_column(column, chunks, texts, text_count, inputs);
        is_read = status == GS_OK || gs_py_raise(status);
    }
    PyMem_Free(chunks);
    PyMem_Free(texts);
    return is_read;
}

bool gs_py_read_column(PyObject *object, gs_table_column *column, gs_operand *inputs) {
    const size_t layout = GS_PY_SIZE(object, layout);
    PyObject *dtype = GS_PY_GET(object, dtype);
    PyObject *chunks = GS_PY_GET(object, chunks);
    PyObject *texts = GS_PY_GET(object, texts);
    if (layout > GS_VIEWS || !PyArray_DescrCheck(dtype) || !PyList_Check(chunks) ||
        !PyList_Check(texts)) {
        return gs_py_refuse("a column is not a Buffers");
    }
    column->layout = (gs_layout)layout;
    column->item_bytes = (size_t)PyDataType_ELSIZE((PyArray_Descr *)dtype);
    (void)gs_py_find_codec((PyArray_Descr *)dtype, false, &column->codec);
    if (column->layout == GS_VIEWS && column->item_bytes != sizeof(gs_text_view)) {
        return gs_py_refuse("a column's views have the wrong size");
    }
    return read_lists(chunks, texts, column, inputs);
}
