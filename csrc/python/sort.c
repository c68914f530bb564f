// sort, argsort and sort_by_key of host arrays. Each has a plan and a run, which take the same
// request.
#include "csrc/python/binding.h"

#include "csrc/ops/sort.h"
#include "csrc/ops/sort_by_key.h"

static bool read_keys(PyArrayObject *keys, bool descending, gs_view *view, gs_codec *codec) {
    if (PyArray_SIZE(keys) == 0) {
        return gs_py_refuse("there are no keys");
    }
    *view = gs_py_number_view(keys);
    return gs_py_codec(PyArray_DESCR(keys), descending, codec);
}

typedef struct {
    PyArrayObject *keys;
    gs_sort_request request;
} sort_arguments;

static int read_sort(PyObject *object, void *destination) {
    sort_arguments *sort = destination;
    gs_sort_request *request = &sort->request;
    int descending = 0;
    int stable = 0;
    int indices = 0;
    int in_place = 0;
    if (!PyArg_ParseTuple(object, "O!ipppp", &PyArray_Type, &sort->keys, &request->axis,
                          &descending, &stable, &indices, &in_place) ||
        !read_keys(sort->keys, descending, &request->keys, &request->codec)) {
        return false;
    }
    if (request->axis < GS_FLATTENED || request->axis >= request->keys.ndim) {
        return gs_py_refuse("the axis is out of range");
    }
    const gs_sort_goal keys_goal = stable ? GS_WANT_STABLE_KEYS : GS_WANT_KEYS;
    request->goal = indices ? GS_WANT_INDICES : keys_goal;
    request->in_place = in_place;
    request->tuning = *gs_py_sort_tuning();
    return true;
}

static PyObject *plan_sort(PyObject *Py_UNUSED(module), PyObject *arguments) {
    sort_arguments sort;
    size_t budget_bytes = 0;
    if (!PyArg_ParseTuple(arguments, "O&O&", read_sort, &sort, gs_py_size, &budget_bytes)) {
        return NULL;
    }
    return gs_py_plan(gs_sort_plan(&sort.request, budget_bytes));
}

static PyObject *run_sort(PyObject *Py_UNUSED(module), PyObject *arguments) {
    sort_arguments sort;
    PyArrayObject *result = NULL;
    gs_py_call call;
    if (!PyArg_ParseTuple(arguments, "O&O!O&", read_sort, &sort, &PyArray_Type, &result,
                          gs_py_target, &call)) {
        return NULL;
    }
    const size_t item_bytes =
        sort.request.goal == GS_WANT_INDICES ? sizeof(int64_t) : sort.request.codec.key_bytes;
    if (!gs_py_check_result(sort.keys, result, item_bytes)) {
        return NULL;
    }
    const gs_view view = gs_py_number_view(result);
    return gs_py_call_end(
        &call, gs_sort_run(&sort.request, call.budget_bytes, &view, gs_py_call_begin(&call)));
}

typedef struct {
    PyArrayObject *keys;
    PyObject *values;
    gs_view *views; // The values', then room for the results'. The caller frees it.
    gs_sort_by_key_request request;
} by_key_arguments;

static PyArrayObject *array_at(PyObject *tuple, size_t position) {
    PyObject *item = PyTuple_GetItem(tuple, (Py_ssize_t)position);
    if (item && !PyArray_Check(item)) {
        PyErr_SetString(PyExc_TypeError, "expected a tuple of arrays");
        return NULL;
    }
    return (PyArrayObject *)item;
}

static int read_sort_by_key(PyObject *object, void *destination) {
    by_key_arguments *sort = destination;
    gs_sort_by_key_request *request = &sort->request;
    int descending = 0;
    int returns_keys = 0;
    if (!PyArg_ParseTuple(object, "O!O!pp", &PyArray_Type, &sort->keys, &PyTuple_Type,
                          &sort->values, &descending, &returns_keys) ||
        !read_keys(sort->keys, descending, &request->keys, &request->codec)) {
        return false;
    }
    request->returns_keys = returns_keys;
    request->value_count = (size_t)PyTuple_Size(sort->values);
    request->tuning = *gs_py_sort_tuning();
    request->values = sort->views = PyMem_Calloc(2 * request->value_count + 1, sizeof(gs_view));
    if (!sort->views) {
        PyErr_NoMemory();
        return false;
    }
    bool matches = request->keys.ndim == 1;
    for (size_t i = 0; matches && i < request->value_count; i++) {
        PyArrayObject *values = array_at(sort->values, i);
        if (!values) {
            return false;
        }
        sort->views[i] = gs_py_opaque_view(values);
        matches = PyArray_NDIM(values) > 0 && sort->views[i].shape[0] == request->keys.shape[0];
    }
    return matches || gs_py_refuse("the values do not match the keys");
}

// Returns the views of the results, or NULL with an exception set.
static const gs_view *read_results(const by_key_arguments *sort, PyObject *results) {
    const size_t key_count = sort->request.returns_keys ? 1 : 0;
    gs_view *views = sort->views + sort->request.value_count;
    for (size_t i = 0; i < key_count + sort->request.value_count; i++) {
        PyArrayObject *source = i < key_count ? sort->keys : array_at(sort->values, i - key_count);
        PyArrayObject *result = array_at(results, i);
        if (!result || !gs_py_check_result(source, result, (size_t)PyArray_ITEMSIZE(source))) {
            return NULL;
        }
        views[i] = i < key_count ? gs_py_number_view(result) : gs_py_opaque_view(result);
    }
    return views;
}

static PyObject *plan_sort_by_key(PyObject *Py_UNUSED(module), PyObject *arguments) {
    by_key_arguments sort = {0};
    size_t budget_bytes = 0;
    PyObject *plan = NULL;
    if (PyArg_ParseTuple(arguments, "O&O&", read_sort_by_key, &sort, gs_py_size, &budget_bytes)) {
        plan = gs_py_plan(gs_sort_by_key_plan(&sort.request, budget_bytes));
    }
    PyMem_Free(sort.views);
    return plan;
}

static PyObject *run_sort_by_key(PyObject *Py_UNUSED(module), PyObject *arguments) {
    by_key_arguments sort = {0};
    PyObject *results = NULL;
    gs_py_call call;
    const gs_view *views = NULL;
    PyObject *phases = NULL;
    if (PyArg_ParseTuple(arguments, "O&O!O&", read_sort_by_key, &sort, &PyTuple_Type, &results,
                         gs_py_target, &call)) {
        views = read_results(&sort, results);
    }
    if (views) {
        phases = gs_py_call_end(&call, gs_sort_by_key_run(&sort.request, call.budget_bytes, views,
                                                          gs_py_call_begin(&call)));
    }
    PyMem_Free(sort.views);
    return phases;
}

static PyMethodDef functions[] = {
    {"plan_sort", plan_sort, METH_VARARGS, NULL},
    {"run_sort", run_sort, METH_VARARGS, NULL},
    {"plan_sort_by_key", plan_sort_by_key, METH_VARARGS, NULL},
    {"run_sort_by_key", run_sort_by_key, METH_VARARGS, NULL},
    {0},
};

int gs_py_add_sort(PyObject *module) {
    return PyModule_AddFunctions(module, functions);
}
