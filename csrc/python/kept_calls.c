// KeptCall: a request on models of its operands, which is read once and then run many times.
// Reading takes as long as all the engine's own work on a small call.
#include "csrc/python/binding.h"

#include <string.h>

typedef struct {
    PyObject ob_base;
    PyObject *arguments; // The request and the target, from which the call borrows.
    gs_py_call call;     // Never run itself, since the engine rearranges its operands.
} kept_call;

static void destroy(PyObject *object) {
    kept_call *kept = (kept_call *)object;
    PyTypeObject *type = Py_TYPE(object);
    gs_py_free_request(&kept->call.request);
    Py_XDECREF(kept->arguments);
    PyObject_Free(kept);
    Py_DECREF((PyObject *)type);
}

static PyObject *create(PyTypeObject *type, PyObject *arguments, PyObject *Py_UNUSED(keywords)) {
    PyObject *request = NULL;
    PyObject *target = NULL;
    if (!PyArg_ParseTuple(arguments, "OO", &request, &target)) {
        return NULL;
    }
    kept_call *kept = (kept_call *)PyType_GenericAlloc(type, 0);
    if (kept) {
        kept->arguments = Py_NewRef(arguments);
        if (!gs_py_read_call(request, target, &kept->call)) {
            Py_CLEAR(kept);
        }
    }
    return (PyObject *)kept;
}

// Returns the view that a model stands for, or NULL with an exception set.
static const gs_py_view *view_at(PyObject *views, Py_ssize_t position) {
    PyObject *item = PyList_GetItem(views, position);
    const gs_py_view *view = item ? gs_py_as_view(item) : NULL;
    if (!view) {
        (void)gs_py_refuse("a model has no operand to stand for");
    }
    return view;
}

static bool replace_models(gs_py_call *call, PyObject *views) {
    const gs_request *request = &call->request.request;
    for (size_t i = 0; i < request->input_count; i++) {
        if (call->request.models[i] >= 0) {
            const gs_py_view *view = view_at(views, call->request.models[i]);
            if (!view) {
                return false;
            }
            gs_operand *input = &request->operands[i];
            input->view.data = view->view.data + (intptr_t)input->view.data;
            input->stream = gs_py_stream_of(view);
        }
    }
    if (call->neighbour) {
        call->neighbour = view_at(views, call->neighbour->model_of);
    }
    return !PyErr_Occurred();
}

static PyObject *run(PyObject *object, PyObject *views) {
    gs_py_call call = ((kept_call *)object)->call;
    gs_request *request = &call.request.request;
    const size_t operand_bytes =
        (request->input_count + request->result_count) * sizeof(gs_operand);
    const size_t result_bytes = request->result_count * sizeof(gs_py_result);
    char *copies = PyMem_Malloc(operand_bytes + result_bytes);
    if (!copies) {
        return PyErr_NoMemory();
    }
    request->operands = memcpy(copies, request->operands, operand_bytes);
    gs_py_result *results = memcpy(copies + operand_bytes, call.request.results, result_bytes);
    call.request.results = results;
    for (size_t i = 0; i < request->result_count; i++) {
        Py_XINCREF(results[i].array);
    }
    PyObject *outcome = replace_models(&call, views) ? gs_py_run(&call) : NULL;
    for (size_t i = 0; i < request->result_count; i++) {
        Py_XDECREF(results[i].array);
    }
    PyMem_Free(copies);
    return outcome;
}

static PyMethodDef methods[] = {{"run", run, METH_O, NULL}, {0}};

static PyType_Slot slots[] = {GS_PY_SLOT(Py_tp_new, create),
                              GS_PY_SLOT(Py_tp_dealloc, destroy),
                              {Py_tp_methods, methods},
                              {0}};

int gs_py_add_kept_calls(PyObject *module) {
    PyObject *type =
        PyType_FromSpec(&(PyType_Spec){"gpusort._native.KeptCall", sizeof(kept_call), 0,
                                       Py_TPFLAGS_DEFAULT | Py_TPFLAGS_IMMUTABLETYPE, slots});
    const int status = PyModule_AddObjectRef(module, "KeptCall", type);
    Py_XDECREF(type);
    return status;
}
