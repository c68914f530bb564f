// Running an operation without the GIL, while still answering Ctrl-C.
#include "csrc/python/binding.h"

#include "csrc/runtime/signals.h"

// None, or an array of one float64 that the target keeps alive.
static int read_meter(PyObject *object, void *meter) {
    PyArrayObject *cell = (PyArrayObject *)object;
    if (object == Py_None) {
        return true;
    }
    if (!PyArray_Check(object) || PyArray_NBYTES(cell) != sizeof(gs_meter) ||
        !PyArray_ISCARRAY(cell)) {
        PyErr_SetString(PyExc_TypeError, "a meter is an array of one float64");
        return false;
    }
    *(gs_meter **)meter = (gs_meter *)PyArray_DATA(cell);
    return true;
}

int gs_py_target(PyObject *object, void *call) {
    gs_py_call *target = call;
    int handles_signals = 0;
    *target = (gs_py_call){0};
    const int parsed = PyArg_ParseTuple(
        object, "iO&O&pO&", &target->call.device, gs_py_size, &target->budget_bytes, gs_py_size,
        &target->call.limit_bytes, &handles_signals, read_meter, (void *)&target->call.meter);
    target->handles_signals = handles_signals;
    return parsed;
}

static bool signal_handler_raised(void *context) {
    gs_py_call *call = context;
    PyEval_RestoreThread(call->thread);
    const bool raised = PyErr_CheckSignals() < 0;
    call->thread = PyEval_SaveThread();
    return raised;
}

gs_call *gs_py_call_begin(gs_py_call *call) {
    // Other threads would only wait for the GIL to be told nothing.
    if (call->handles_signals) {
        call->call.interrupt = (gs_interrupt){signal_handler_raised, call};
    }
    call->thread = PyEval_SaveThread();
    return &call->call;
}

PyObject *gs_py_call_end(gs_py_call *call, gs_status status) {
    PyEval_RestoreThread(call->thread);
    if (status != GS_OK) {
        return gs_py_raise(status);
    }
    const gs_phases *phases = &call->call.phases;
    return Py_BuildValue("ddd", phases->upload_seconds, phases->compute_seconds,
                         phases->download_seconds);
}

PyObject *gs_py_plan(gs_plan plan) {
    return Py_BuildValue("sKK", plan.algorithm, (unsigned long long)plan.device_bytes,
                         (unsigned long long)plan.batch_count);
}

// NumPy does not look for Ctrl-C while it copies, and here no other signal cuts the copy short.
static PyObject *write_whole(PyObject *Py_UNUSED(module), PyObject *arguments) {
    PyArrayObject *to = NULL;
    PyArrayObject *from = NULL;
    if (!PyArg_ParseTuple(arguments, "O!O!", &PyArray_Type, &to, &PyArray_Type, &from)) {
        return NULL;
    }
    PyThreadState *thread = PyEval_SaveThread();
    gs_hold_signals();
    PyEval_RestoreThread(thread);
    const int status = PyObject_SetItem((PyObject *)to, Py_Ellipsis, (PyObject *)from);
    gs_release_signals();
    return status < 0 ? NULL : gs_py_none();
}

static PyMethodDef functions[] = {
    {"write_whole", write_whole, METH_VARARGS, NULL},
    {0},
};

int gs_py_add_calls(PyObject *module) {
    return PyModule_AddFunctions(module, functions);
}
