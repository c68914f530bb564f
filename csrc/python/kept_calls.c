// KeptCall: a request on models of its operands, which is read once and then run many times.
// Reading takes as long as all the engine's own work on a small call.
#include "csrc/python/binding.h"

#include <string.h>

// Enough for a dozen operands. A call with more is not small.
#define MAX_SIGNATURE_BYTES 1024

typedef struct {
    PyObject ob_base;
    PyObject *arguments; // The other members borrow from these.
    PyObject *finish;
    gs_py_call call; // Never run itself, since the engine rearranges its operands.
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
    PyObject *finish = NULL;
    if (!PyArg_ParseTuple(arguments, "OOO", &request, &target, &finish)) {
        return NULL;
    }
    kept_call *kept = (kept_call *)PyType_GenericAlloc(type, 0);
    if (kept) {
        kept->arguments = Py_NewRef(arguments);
        kept->finish = finish;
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

static bool replace_inputs(gs_py_call *call, PyObject *inputs) {
    const gs_request *request = &call->request.request;
    if (PyTuple_Size(inputs) != (Py_ssize_t)request->input_count) {
        return gs_py_refuse("a kept call needs a tuple with as many inputs as its request");
    }
    bool is_read = true;
    for (size_t i = 0; is_read && i < request->input_count; i++) {
        PyObject *array = PyTuple_GetItem(inputs, (Py_ssize_t)i);
        request->operands[i] = (gs_operand){.row_ndim = GS_SHARED};
        is_read = array == Py_None || gs_py_read_operand(array, &request->operands[i], NULL);
    }
    return is_read;
}

static PyObject *run_copy(PyObject *object, bool (*replace)(gs_py_call *, PyObject *),
                          PyObject *replacements) {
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
    gs_outcome outcome;
    PyObject *list = replace(&call, replacements) ? gs_py_run(&call, &outcome) : NULL;
    for (size_t i = 0; i < request->result_count; i++) {
        Py_XDECREF(results[i].array);
    }
    PyMem_Free(copies);
    return list ? PyObject_CallFunction(((kept_call *)object)->finish, "NK", list,
                                        (unsigned long long)outcome.report)
                : NULL;
}

static PyObject *run(PyObject *object, PyObject *views) {
    return run_copy(object, replace_models, views);
}

static PyObject *run_on(PyObject *object, PyObject *inputs) {
    return run_copy(object, replace_inputs, inputs);
}

// A signature holds all that an operation can learn of its arguments, other than the operands'
// values. It names some objects by their address, so whoever keeps it must keep models too.
typedef struct {
    char bytes[MAX_SIGNATURE_BYTES];
    size_t length; // Past the room for bytes, if the arguments can have no signature.
} signature;

static void append(signature *to, const void *data, size_t bytes) {
    if (to->length + bytes <= MAX_SIGNATURE_BYTES) {
        memcpy(to->bytes + to->length, data, bytes);
    }
    to->length += bytes;
}

static void append_word(signature *to, intptr_t word) {
    append(to, &word, sizeof word);
}

static bool append_view(signature *to, const gs_py_view *view) {
    if (!view) {
        return false;
    }
    const PyArray_Descr *dtype = view->dtype;
    const bool is_plain = PyTypeNum_ISNUMBER(dtype->type_num) && PyDataType_ISNOTSWAPPED(dtype) &&
                          !PyDataType_METADATA(dtype) && !PyDataType_HASFIELDS(dtype);
    append_word(to, is_plain ? dtype->type_num : (intptr_t)dtype);
    append_word(to, (intptr_t)view->library);
    append_word(to, view->device);
    append_word(to, view->view.ndim);
    append(to, view->view.shape, (size_t)view->view.ndim * sizeof *view->view.shape);
    append(to, view->view.strides, (size_t)view->view.ndim * sizeof *view->view.strides);
    return true;
}

// Only None, bool, int, float, str and tuples of them have a signature. The type is part of it,
// since 1, 1.0 and True are equal, but are not all accepted alike.
// NOLINTNEXTLINE(misc-no-recursion): each level adds to the signature, which has a bound.
static bool append_option(signature *to, PyObject *option) {
    append_word(to, (intptr_t)Py_TYPE(option));
    if (PyLong_CheckExact(option) || PyBool_Check(option)) {
        int overflows = 0;
        append_word(to, PyLong_AsLongAndOverflow(option, &overflows));
        return !overflows;
    }
    if (PyFloat_CheckExact(option)) {
        append(to, &(double){PyFloat_AsDouble(option)}, sizeof(double));
        return true;
    }
    if (PyUnicode_CheckExact(option)) {
        Py_ssize_t length = 0;
        const char *text = PyUnicode_AsUTF8AndSize(option, &length);
        if (!text) { // It has a lone surrogate.
            PyErr_Clear();
            return false;
        }
        append_word(to, length);
        append(to, text, (size_t)length);
        return true;
    }
    if (PyTuple_CheckExact(option)) {
        const Py_ssize_t count = PyTuple_Size(option);
        append_word(to, count);
        bool is_made = to->length <= MAX_SIGNATURE_BYTES;
        for (Py_ssize_t i = 0; is_made && i < count; i++) {
            is_made = append_option(to, PyTuple_GetItem(option, i));
        }
        return is_made;
    }
    return option == Py_None;
}

static PyObject *signature_of(PyObject *Py_UNUSED(module), PyObject *const *arguments,
                              Py_ssize_t count) {
    if (!gs_py_check_count(count, 2)) {
        return NULL;
    }
    const Py_ssize_t view_count = PyList_Size(arguments[0]);
    const Py_ssize_t option_count = PyTuple_Size(arguments[1]);
    if (view_count < 0 || option_count < 0) {
        return NULL;
    }
    signature made;
    made.length = 0;
    append_word(&made, view_count);
    bool is_made = true;
    for (Py_ssize_t i = 0; is_made && i < view_count; i++) {
        is_made = append_view(&made, gs_py_as_view(PyList_GetItem(arguments[0], i)));
    }
    for (Py_ssize_t i = 0; is_made && i < option_count; i++) {
        is_made = append_option(&made, PyTuple_GetItem(arguments[1], i));
    }
    return is_made && made.length <= MAX_SIGNATURE_BYTES
               ? PyBytes_FromStringAndSize(made.bytes, (Py_ssize_t)made.length)
               : gs_py_none();
}

static PyMethodDef functions[] = {
    {"signature_of", GS_PY_FUNCTION(signature_of), METH_FASTCALL, NULL}, {0}};

static PyMethodDef methods[] = {{"run", run, METH_O, NULL}, {"run_on", run_on, METH_O, NULL}, {0}};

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
    return status < 0 ? status : PyModule_AddFunctions(module, functions);
}
