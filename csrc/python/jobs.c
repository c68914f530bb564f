// The jobs of csrc/ops/jobs. The plan and the run take the same request, a
// gpusort._jobs._task.Task.
#include "csrc/python/binding.h"

#include <string.h>

#include "csrc/ops/jobs/run.h"
#include "csrc/ops/jobs/types.h"

typedef union {
    gs_order_options order;
    gs_partition_options partition;
    gs_quantiles quantiles;
    gs_unique_options unique;
    gs_rank_options rank;
    gs_search_options search;
} job_options;

static int read_flag(PyObject *object, void *flag) {
    const int truth = PyObject_IsTrue(object);
    *(bool *)flag = truth > 0;
    return truth >= 0;
}

// `names` ends with NULL. Returns -1 with an exception set if `name` is not among them.
static int number_of(const char *name, const char *const *names) {
    for (int number = 0; names[number]; number++) {
        if (strcmp(name, names[number]) == 0) {
            return number;
        }
    }
    PyErr_Format(PyExc_ValueError, "there is no method named %s", name);
    return -1;
}

static bool read_order(PyObject *tuple, job_options *options) {
    return PyArg_ParseTuple(tuple, "O&", gs_py_size, &options->order.kept_length);
}

static bool read_partition(PyObject *tuple, job_options *options) {
    return PyArg_ParseTuple(tuple, "O&", gs_py_size, &options->partition.place);
}

static bool read_quantiles(PyObject *tuple, job_options *options) {
    static const char *const methods[] = {
        [GS_QUANTILE_LINEAR] = "linear",
        [GS_QUANTILE_LOWER] = "lower",
        [GS_QUANTILE_HIGHER] = "higher",
        [GS_QUANTILE_NEAREST] = "nearest",
        [GS_QUANTILE_MIDPOINT] = "midpoint",
        [GS_QUANTILE_MEDIAN] = "median",
        NULL,
    };
    gs_quantiles *quantiles = &options->quantiles;
    const char *name = NULL;
    const char *fractions = NULL;
    Py_ssize_t bytes = 0;
    if (!PyArg_ParseTuple(tuple, "sO&y#O&", &name, read_flag, &quantiles->omits_missing, &fractions,
                          &bytes, gs_py_size, &quantiles->fraction_bytes)) {
        return false;
    }
    const int method = number_of(name, methods);
    quantiles->method = method < 0 ? GS_QUANTILE_LINEAR : (gs_quantile_method)method;
    quantiles->fractions = (const void *)fractions;
    quantiles->count = (size_t)bytes / sizeof(double);
    return method >= 0;
}

static bool read_unique(PyObject *tuple, job_options *options) {
    return PyArg_ParseTuple(tuple, "O&", read_flag, &options->unique.missing_tie);
}

static bool read_rank(PyObject *tuple, job_options *options) {
    static const char *const methods[] = {
        [GS_LABEL_AVERAGE] = "average", [GS_LABEL_MIN] = "min",         [GS_LABEL_MAX] = "max",
        [GS_LABEL_DENSE] = "dense",     [GS_LABEL_ORDINAL] = "ordinal", NULL,
    };
    const char *name = NULL;
    if (!PyArg_ParseTuple(tuple, "sO&", &name, read_flag, &options->rank.omits_missing)) {
        return false;
    }
    const int kind = number_of(name, methods);
    options->rank.kind = kind < 0 ? GS_LABEL_AVERAGE : (gs_label_kind)kind;
    return kind >= 0;
}

static bool read_search(PyObject *tuple, job_options *options) {
    return PyArg_ParseTuple(tuple, "O&", read_flag, &options->search.passes_ties);
}

static const struct {
    const char *name;
    const gs_job_type *type;
    bool (*read_options)(PyObject *tuple, job_options *options);
} kinds[] = {
    {"order", &gs_order_job, read_order},
    {"partition", &gs_partition_job, read_partition},
    {"quantile", &gs_quantile_job, read_quantiles},
    {"unique", &gs_unique_job, read_unique},
    {"rank", &gs_rank_job, read_rank},
    {"search", &gs_search_job, read_search},
    {"copy", &gs_copy_job, NULL},
};

typedef struct {
    gs_job job;
    job_options options;
    gs_windows windows;
    gs_field *fields; // The caller frees these two, and the arrays of the job and its windows.
    gs_block **blocks;
} job_arguments;

static void free_arguments(const job_arguments *arguments) {
    PyMem_Free(arguments->job.inputs);
    PyMem_Free(arguments->windows.arrays);
    PyMem_Free(arguments->fields);
    PyMem_Free((void *)arguments->blocks);
}

static bool read_kind(const char *name, PyObject *options, job_arguments *arguments) {
    for (size_t i = 0; i < sizeof kinds / sizeof *kinds; i++) {
        if (strcmp(name, kinds[i].name) == 0) {
            arguments->job.type = kinds[i].type;
            arguments->job.options = &arguments->options;
            return !kinds[i].read_options || kinds[i].read_options(options, &arguments->options);
        }
    }
    PyErr_Format(PyExc_ValueError, "there is no job named %s", name);
    return false;
}

// Reads a gpusort._jobs._fields.Field.
static bool read_field(PyObject *object, const gs_job *job, gs_field *field) {
    PyArray_Descr *dtype = NULL;
    bool descending = false;
    if (!PyArg_ParseTuple(object, "O&O&O&O!O&O&", gs_py_size, &field->input, gs_py_size,
                          &field->offset_bytes, gs_py_size, &field->count, &PyArrayDescr_Type,
                          &dtype, read_flag, &descending, read_flag, &field->is_in_structure) ||
        !gs_py_codec(dtype, descending, &field->codec)) {
        return false;
    }
    if (field->input >= job->input_count) {
        return gs_py_refuse("a field is of no input");
    }
    // An array of numbers arrives on the device in its byte order.
    field->is_swapped = PyDataType_ISBYTESWAPPED(dtype) && !job->inputs[field->input].has_codec;
    return true;
}

static int read_task(PyObject *object, void *destination) {
    job_arguments *arguments = destination;
    gs_job *job = &arguments->job;
    const char *name = NULL;
    PyObject *options = NULL;
    PyObject *inputs = NULL;
    PyObject *results = NULL;
    PyObject *fields = NULL;
    PyObject *windows = NULL;
    job->tuning = *gs_py_sort_tuning();
    if (!PyArg_ParseTuple(object, "sO!O&O!O!O!O&O", &name, &PyTuple_Type, &options, gs_py_size,
                          &job->row_length, &PyTuple_Type, &inputs, &PyTuple_Type, &results,
                          &PyTuple_Type, &fields, read_flag, &job->wants_report, &windows) ||
        !read_kind(name, options, arguments) || !gs_py_job_arrays(inputs, results, job) ||
        (windows != Py_None && !gs_py_job_windows(windows, job, &arguments->windows))) {
        return false;
    }
    job->field_count = (size_t)PyTuple_Size(fields);
    job->fields = arguments->fields = PyMem_Calloc(job->field_count, sizeof(gs_field));
    arguments->blocks = (gs_block **)PyMem_Calloc(job->result_count, sizeof(gs_block *));
    if (!arguments->fields || !arguments->blocks) {
        PyErr_NoMemory();
        return false;
    }
    for (size_t i = 0; i < job->field_count; i++) {
        if (!read_field(PyTuple_GetItem(fields, (Py_ssize_t)i), job, &arguments->fields[i])) {
            return false;
        }
    }
    return true;
}

static PyObject *plan_job(PyObject *Py_UNUSED(module), PyObject *tuple) {
    job_arguments arguments = {0};
    size_t budget_bytes = 0;
    PyObject *plan = NULL;
    if (PyArg_ParseTuple(tuple, "O&O&", read_task, &arguments, gs_py_size, &budget_bytes)) {
        plan = gs_py_plan(gs_plan_job(&arguments.job, budget_bytes).summary);
    }
    free_arguments(&arguments);
    return plan;
}

// Gives the call a block for each new result on the device, and returns a list of their owners.
static PyObject *add_results(const job_arguments *arguments, gs_call *call) {
    const gs_job *job = &arguments->job;
    call->results = arguments->blocks;
    PyObject *owners = PyList_New(0);
    for (size_t i = 0; owners && i < job->result_count; i++) {
        if (gs_is_new_on_device(&job->results[i])) {
            PyObject *owner = gs_py_new_block(call->device, gs_view_bytes(&job->results[i].view),
                                              &arguments->blocks[call->result_count++]);
            if (!owner || PyList_Append(owners, owner) < 0) {
                Py_CLEAR(owners);
            }
            Py_XDECREF(owner);
        }
    }
    return owners;
}

static PyObject *run_job(PyObject *Py_UNUSED(module), PyObject *tuple) {
    job_arguments arguments = {0};
    gs_py_call call;
    PyObject *owners = NULL;
    PyObject *outcome = NULL;
    if (PyArg_ParseTuple(tuple, "O&O&", read_task, &arguments, gs_py_target, &call)) {
        owners = add_results(&arguments, &call.call);
    }
    if (owners) {
        const gs_status status =
            gs_job_run(&arguments.job, call.budget_bytes, gs_py_call_begin(&call));
        outcome = gs_py_call_end_with(&call, status, owners);
    }
    free_arguments(&arguments);
    return outcome ? Py_BuildValue("NK", outcome, (unsigned long long)arguments.job.report) : NULL;
}

static PyObject *read_sorted_quantiles(PyObject *Py_UNUSED(module), PyObject *tuple) {
    PyObject *given = NULL;
    PyArrayObject *rows = NULL;
    PyArrayObject *result = NULL;
    job_options options = {.quantiles = {.count = 0}};
    gs_quantiles *quantiles = &options.quantiles;
    if (!PyArg_ParseTuple(tuple, "O!O!O!", &PyTuple_Type, &given, &PyArray_Type, &rows,
                          &PyArray_Type, &result) ||
        !read_quantiles(given, &options) ||
        !gs_py_codec(PyArray_DESCR(rows), false, &quantiles->codec)) {
        return NULL;
    }
    if (!PyArray_ISCARRAY_RO(rows) || PyArray_NDIM(rows) != 2 || PyArray_SIZE(rows) == 0 ||
        !PyArray_ISCARRAY(result) ||
        (size_t)PyArray_SIZE(result) != (size_t)PyArray_DIM(rows, 0) * quantiles->count) {
        PyErr_SetString(PyExc_ValueError, "the arrays of the quantiles are not packed and native");
        return NULL;
    }
    quantiles->result = PyArray_DATA(result);
    quantiles->result_bytes = (size_t)PyArray_ITEMSIZE(result);
    return PyLong_FromUnsignedLongLong(gs_read_quantiles_on_host(*quantiles, PyArray_DATA(rows),
                                                                 (size_t)PyArray_DIM(rows, 0),
                                                                 (size_t)PyArray_DIM(rows, 1)));
}

static PyMethodDef functions[] = {
    {"read_quantiles", read_sorted_quantiles, METH_VARARGS, NULL},
    {"plan_job", plan_job, METH_VARARGS, NULL},
    {"run_job", run_job, METH_VARARGS, NULL},
    {0},
};

int gs_py_add_jobs(PyObject *module) {
    return PyModule_AddFunctions(module, functions);
}
