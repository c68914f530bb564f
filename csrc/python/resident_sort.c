// sort, argsort and sort_by_key of device arrays. Each has a plan and a run, which take the same
// request.
#include "csrc/python/binding.h"

#include "csrc/ops/resident_sort.h"
#include "csrc/ops/resident_sort_by_key.h"

static bool read_keys(PyObject *keys, bool descending, gs_device_array *array, gs_codec *codec) {
    return gs_py_device_array(keys, array) &&
           gs_py_codec(gs_py_device_dtype(keys), descending, codec);
}

typedef struct {
    gs_resident_sort_request request;
    gs_device_array out;
} sort_arguments;

static bool can_hold_result(const gs_view *out, const gs_resident_sort_request *request) {
    const gs_view *keys = &request->keys.view;
    bool matches = request->index_bytes == 0 && out->element_bytes == keys->element_bytes &&
                   gs_view_size(out) == gs_view_size(keys);
    if (request->axis != GS_FLATTENED) {
        matches = matches && out->ndim == keys->ndim;
        for (int dim = 0; matches && dim < keys->ndim; dim++) {
            matches = out->shape[dim] == keys->shape[dim];
        }
    }
    return matches;
}

static int read_sort(PyObject *object, void *destination) {
    sort_arguments *sort = destination;
    gs_resident_sort_request *request = &sort->request;
    PyObject *keys = NULL;
    PyObject *out = NULL;
    int descending = 0;
    int stable = 0;
    int may_clobber = 0;
    if (!PyArg_ParseTuple(object, "OippO&Op", &keys, &request->axis, &descending, &stable,
                          gs_py_size, &request->index_bytes, &out, &may_clobber) ||
        !read_keys(keys, descending, &request->keys, &request->codec) ||
        (out != Py_None && !gs_py_device_array(out, &sort->out))) {
        return false;
    }
    request->is_stable = stable;
    request->may_clobber_keys = may_clobber;
    request->out = out == Py_None ? NULL : &sort->out;
    request->tuning = *gs_py_sort_tuning();
    if (request->axis < GS_FLATTENED || request->axis >= request->keys.view.ndim ||
        (request->out && !can_hold_result(&request->out->view, request))) {
        return gs_py_refuse("the axis or the result array does not match the keys");
    }
    return true;
}

static PyObject *plan_sort(PyObject *Py_UNUSED(module), PyObject *arguments) {
    sort_arguments sort;
    size_t budget_bytes = 0;
    if (!PyArg_ParseTuple(arguments, "O&O&", read_sort, &sort, gs_py_size, &budget_bytes)) {
        return NULL;
    }
    return gs_py_plan(gs_resident_sort_plan(&sort.request, budget_bytes));
}

static PyObject *run_sort(PyObject *Py_UNUSED(module), PyObject *arguments) {
    sort_arguments sort;
    gs_py_call call;
    if (!PyArg_ParseTuple(arguments, "O&O&", read_sort, &sort, gs_py_target, &call)) {
        return NULL;
    }
    PyObject *owner = sort.request.out
                          ? gs_py_none()
                          : gs_py_add_result(&call, gs_resident_sort_result_bytes(&sort.request));
    if (!owner) {
        return NULL;
    }
    const gs_status status =
        gs_resident_sort_run(&sort.request, call.budget_bytes, gs_py_call_begin(&call));
    return gs_py_call_end_with(&call, status, owner);
}

typedef struct {
    gs_resident_by_key_request request;
    gs_device_array *values; // The caller frees both.
    gs_block **results;
} by_key_arguments;

static void free_by_key_arguments(const by_key_arguments *sort) {
    PyMem_Free(sort->values);
    PyMem_Free((void *)sort->results);
}

static int read_sort_by_key(PyObject *object, void *destination) {
    by_key_arguments *sort = destination;
    gs_resident_by_key_request *request = &sort->request;
    PyObject *keys = NULL;
    PyObject *values = NULL;
    int descending = 0;
    if (!PyArg_ParseTuple(object, "OO!p", &keys, &PyTuple_Type, &values, &descending) ||
        !read_keys(keys, descending, &request->keys, &request->codec)) {
        return false;
    }
    request->tuning = *gs_py_sort_tuning();
    request->value_count = (size_t)PyTuple_Size(values);
    request->values = sort->values = PyMem_Calloc(request->value_count, sizeof(gs_device_array));
    sort->results = (gs_block **)PyMem_Calloc(request->value_count, sizeof(gs_block *));
    if (!sort->values || !sort->results) {
        PyErr_NoMemory();
        return false;
    }
    bool matches = request->keys.view.ndim == 1;
    for (size_t i = 0; matches && i < request->value_count; i++) {
        if (!gs_py_device_array(PyTuple_GetItem(values, (Py_ssize_t)i), &sort->values[i])) {
            return false;
        }
        const gs_view *view = &sort->values[i].view;
        matches = view->ndim > 0 && view->shape[0] == request->keys.view.shape[0];
    }
    return matches || gs_py_refuse("the values do not match the keys");
}

static PyObject *plan_sort_by_key(PyObject *Py_UNUSED(module), PyObject *arguments) {
    by_key_arguments sort = {0};
    size_t budget_bytes = 0;
    PyObject *plan = NULL;
    if (PyArg_ParseTuple(arguments, "O&O&", read_sort_by_key, &sort, gs_py_size, &budget_bytes)) {
        plan = gs_py_plan(gs_resident_by_key_plan(&sort.request, budget_bytes));
    }
    free_by_key_arguments(&sort);
    return plan;
}

// Gives the call a block for each of the values, and returns a tuple of their owners.
static PyObject *add_results(const by_key_arguments *sort, gs_call *call) {
    call->results = sort->results;
    call->result_count = sort->request.value_count;
    PyObject *owners = PyTuple_New((Py_ssize_t)call->result_count);
    for (size_t i = 0; owners && i < call->result_count; i++) {
        PyObject *owner =
            gs_py_new_block(call->device, gs_view_bytes(&sort->values[i].view), &sort->results[i]);
        if (!owner || PyTuple_SetItem(owners, (Py_ssize_t)i, owner) < 0) {
            Py_CLEAR(owners);
        }
    }
    return owners;
}

static PyObject *run_sort_by_key(PyObject *Py_UNUSED(module), PyObject *arguments) {
    by_key_arguments sort = {0};
    gs_py_call call;
    PyObject *owners = NULL;
    PyObject *outcome = NULL;
    if (PyArg_ParseTuple(arguments, "O&O&", read_sort_by_key, &sort, gs_py_target, &call)) {
        owners = add_results(&sort, &call.call);
    }
    if (owners) {
        const gs_status status =
            gs_resident_by_key_run(&sort.request, call.budget_bytes, gs_py_call_begin(&call));
        outcome = gs_py_call_end_with(&call, status, owners);
    }
    free_by_key_arguments(&sort);
    return outcome;
}

static PyMethodDef functions[] = {
    {"plan_resident_sort", plan_sort, METH_VARARGS, NULL},
    {"run_resident_sort", run_sort, METH_VARARGS, NULL},
    {"plan_resident_sort_by_key", plan_sort_by_key, METH_VARARGS, NULL},
    {"run_resident_sort_by_key", run_sort_by_key, METH_VARARGS, NULL},
    {0},
};

int gs_py_add_resident_sort(PyObject *module) {
    return PyModule_AddFunctions(module, functions);
}
