// A gpusort._core.request.Request, as the engine's.
#include "csrc/python/binding.h"

#include "csrc/ops/operations.h"

static bool read_row_dims(PyObject *axes, gs_operand *operand) {
    operand->row_ndim = axes == Py_None ? GS_SHARED : (int)PyTuple_Size(axes);
    if (operand->row_ndim > NPY_MAXDIMS) {
        return gs_py_refuse("a row has too many axes");
    }
    for (int i = 0; i < operand->row_ndim; i++) {
        operand->row_dims[i] = (uint8_t)gs_min(gs_py_to_size(PyTuple_GetItem(axes, i)), UINT8_MAX);
    }
    return !PyErr_Occurred();
}

// `rows` may be None, and `result` is NULL for an input.
static bool read_rows(PyObject *rows, gs_operand *operand, gs_py_result *result) {
    if (rows == Py_None) {
        return true;
    }
    PyObject *array = GS_PY_GET(rows, array);
    if (!gs_py_read_operand(array, operand, result ? &result->new : NULL)) {
        return false;
    }
    if (result) {
        result->array = operand->is_new ? NULL : Py_NewRef(array);
        operand->index_bound = GS_PY_SIZE(rows, index_bound);
        // The imaginary parts of sorted complex keys are in no order.
        operand->is_sorted = GS_PY_FLAG(rows, is_sorted) && operand->has_codec &&
                             operand->codec.kind != GS_KEY_COMPLEX;
    }
    return read_row_dims(GS_PY_GET(rows, axes), operand);
}

static bool read_columns(PyObject *tuple, gs_request *request, gs_operand *inputs) {
    const size_t count = (size_t)PyTuple_Size(tuple);
    if (count == 0) {
        return true;
    }
    gs_table_column *columns = PyMem_Calloc(count, sizeof *columns);
    if (!columns) {
        return PyErr_NoMemory();
    }
    request->columns = columns;
    request->column_count = count;
    bool is_read = true;
    for (size_t i = 0; is_read && i < count; i++) {
        is_read = gs_py_read_column(PyTuple_GetItem(tuple, (Py_ssize_t)i), &columns[i],
                                    inputs + i * GS_COLUMN_INPUTS);
    }
    return is_read;
}

static bool read_operands(PyObject *object, gs_py_request *whole) {
    gs_request *request = &whole->request;
    PyObject *inputs = GS_PY_GET(object, inputs);
    PyObject *results = GS_PY_GET(object, results);
    PyObject *columns = GS_PY_GET(object, columns);
    if (!PyTuple_Check(inputs) || !PyTuple_Check(results) || !PyTuple_Check(columns)) {
        return gs_py_refuse("the inputs, results and columns of a request must be tuples");
    }
    const size_t array_count = (size_t)PyTuple_Size(inputs);
    const size_t input_count = array_count + (size_t)PyTuple_Size(columns) * GS_COLUMN_INPUTS;
    const size_t result_count = (size_t)PyTuple_Size(results);
    request->operands = PyMem_Calloc(input_count + result_count, sizeof(gs_operand));
    whole->results = PyMem_Calloc(result_count, sizeof(gs_py_result));
    whole->models = PyMem_Calloc(input_count, sizeof *whole->models);
    if (!request->operands || !whole->results || !whole->models) {
        return PyErr_NoMemory();
    }
    request->input_count = input_count;
    request->result_count = result_count;
    bool is_read = read_columns(columns, request, request->operands + array_count);
    for (size_t i = 0; is_read && i < input_count; i++) {
        PyObject *rows = i < array_count ? PyTuple_GetItem(inputs, (Py_ssize_t)i) : Py_None;
        const gs_py_view *view = rows == Py_None ? NULL : gs_py_as_view(GS_PY_GET(rows, array));
        whole->models[i] = view ? view->model_of : -1;
        is_read = read_rows(rows, &request->operands[i], NULL);
    }
    for (size_t i = 0; is_read && i < result_count; i++) {
        is_read = read_rows(PyTuple_GetItem(results, (Py_ssize_t)i),
                            &request->operands[input_count + i], &whole->results[i]);
    }
    return is_read;
}

static bool read_field(PyObject *object, const gs_request *request, gs_field *field) {
    PyArray_Descr *dtype = (PyArray_Descr *)GS_PY_GET(object, dtype);
    field->input = GS_PY_SIZE(object, input);
    field->offset_bytes = GS_PY_SIZE(object, offset);
    field->count = GS_PY_SIZE(object, length);
    field->is_in_structure = GS_PY_FLAG(object, is_in_structure);
    const size_t bound = request->columns ? request->column_count : request->input_count;
    if (field->input >= bound || !PyArray_DescrCheck((PyObject *)dtype) ||
        !gs_py_find_codec(dtype, GS_PY_FLAG(object, descending), &field->codec)) {
        return gs_py_refuse("a field is not a number of one of the inputs");
    }
    // An array of numbers arrives on the device in the machine's byte order.
    const gs_operand *input =
        request->columns ? gs_inputs_of(request, field->input) : &request->operands[field->input];
    field->is_swapped = PyDataType_ISBYTESWAPPED(dtype) && !input->has_codec;
    return !PyErr_Occurred();
}

static bool read_fields(PyObject *tuple, gs_request *request) {
    const Py_ssize_t count = PyTuple_Size(tuple);
    if (count <= 0) {
        return count == 0;
    }
    gs_field *fields = PyMem_Calloc((size_t)count, sizeof *fields);
    if (!fields) {
        PyErr_NoMemory();
        return false;
    }
    request->fields = fields;
    request->field_count = (size_t)count;
    bool is_read = true;
    for (Py_ssize_t i = 0; is_read && i < count; i++) {
        is_read = read_field(PyTuple_GetItem(tuple, i), request, &fields[i]);
    }
    return is_read;
}

// A packed table of int64 that is not empty, and whose last dimension holds one entry.
static bool is_table(PyArrayObject *table, int ndim, size_t entry_bytes) {
    return PyArray_Check((PyObject *)table) && PyArray_ISCARRAY_RO(table) &&
           PyArray_TYPE(table) == NPY_INT64 && PyArray_NDIM(table) == ndim &&
           (size_t)PyArray_DIM(table, ndim - 1) * sizeof(int64_t) == entry_bytes &&
           PyArray_SIZE(table) > 0;
}

static bool read_excerpts(PyObject *object, gs_excerpts *excerpts) {
    if (object == Py_None) {
        return true;
    }
    PyArrayObject *slices = (PyArrayObject *)GS_PY_GET(object, slices);
    PyArrayObject *deliveries = (PyArrayObject *)GS_PY_GET(object, deliveries);
    if (!is_table(slices, 3, sizeof(gs_slice)) || !is_table(deliveries, 2, sizeof(gs_delivery)) ||
        PyArray_DIM(slices, 0) != PyArray_DIM(deliveries, 0)) {
        return gs_py_refuse("the tables of the excerpts do not match");
    }
    excerpts->count = (size_t)PyArray_DIM(slices, 0);
    excerpts->slice_count = (size_t)PyArray_DIM(slices, 1);
    excerpts->slices = PyArray_DATA(slices);
    excerpts->deliveries = PyArray_DATA(deliveries);
    excerpts->input_length = GS_PY_SIZE(object, input_length);
    excerpts->kept_length = GS_PY_SIZE(object, kept_length);
    excerpts->result_length = GS_PY_SIZE(object, result_length);
    return true;
}

static bool read_operation(PyObject *object, gs_request *request) {
    PyObject *given = GS_PY_GET(object, operation);
    const char *name = PyErr_Occurred() ? NULL : PyUnicode_AsUTF8AndSize(given, NULL);
    request->operation = name ? gs_operation_named(name) : NULL;
    if (!request->operation) {
        return gs_py_refuse("there is no such operation");
    }
    void *options = PyMem_Calloc(1, request->operation->options_bytes);
    request->options = options;
    return (options || PyErr_NoMemory()) &&
           gs_py_read_options(GS_PY_GET(object, options), request->operation, options);
}

bool gs_py_read_request(PyObject *object, gs_py_request *whole) {
    *whole = (gs_py_request){0};
    gs_request *request = &whole->request;
    request->row_length = GS_PY_SIZE(object, row_length);
    request->wants_report = GS_PY_FLAG(object, wants_report);
    request->overwrites_input = GS_PY_FLAG(object, overwrites_input);
    return read_operation(object, request) && read_operands(object, whole) &&
           read_fields(GS_PY_GET(object, fields), request) &&
           read_excerpts(GS_PY_GET(object, excerpts), &request->excerpts) && !PyErr_Occurred();
}

void gs_py_free_request(const gs_py_request *whole) {
    const gs_request *request = &whole->request;
    for (size_t i = 0; i < request->result_count; i++) {
        Py_XDECREF(whole->results[i].array);
    }
    for (size_t i = 0; i < request->column_count; i++) {
        gs_free_column(&request->columns[i]);
    }
    PyMem_Free((void *)request->columns);
    PyMem_Free(whole->models);
    PyMem_Free(whole->results);
    PyMem_Free(request->operands);
    PyMem_Free((void *)request->options);
    PyMem_Free((void *)request->fields);
}
