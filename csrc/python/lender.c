// Borrows device memory through a Library's `borrow`. A loan is the Python object that it returns,
// and letting go of that object gives the memory back.
#include "csrc/python/binding.h"

#include "csrc/runtime/turn.h"

// Reads and consumes an int, which may be NULL after a failure. The exception stays set, and the
// call raises it once the engine has returned.
static gs_status take_size(PyObject *number, size_t *size) {
    *size = number ? gs_py_to_size(number) : 0;
    Py_XDECREF(number);
    return PyErr_Occurred() ? gs_fail(GS_INTERRUPTED, "the lender has failed") : GS_OK;
}

static gs_status lend(void *context, gs_block *block) {
    gs_py_call *call = context;
    gs_py_take_gil(call);
    PyObject *loan = PyObject_CallMethod(call->neighbour->library, "borrow", "iK", block->device,
                                         (unsigned long long)block->bytes);
    size_t address = 0;
    const gs_status status =
        loan == Py_None
            ? gs_fail(GS_NO_DEVICE_MEMORY, "the library cannot lend %zu bytes", block->bytes)
            : take_size(loan ? PyObject_GetAttrString(loan, "address") : NULL, &address);
    if (status == GS_OK) {
        block->data = (char *)address; // NOLINT(performance-no-int-to-ptr)
        block->loan = loan;
    } else {
        Py_XDECREF(loan);
    }
    gs_py_release_gil(call);
    return status;
}

static gs_status count_spare_bytes(void *context, int device, size_t *bytes) {
    gs_py_call *call = context;
    gs_py_take_gil(call);
    const gs_status status =
        take_size(PyObject_CallMethod(call->neighbour->library, "spare_bytes", "i", device), bytes);
    gs_py_release_gil(call);
    return status;
}

// Once the interpreter is shutting down, the memory is left to the end of the process.
static void take_back(void *loan) {
    if (Py_IsInitialized()) {
        gs_turn_step_away();
        const PyGILState_STATE state = PyGILState_Ensure();
        Py_DECREF((PyObject *)loan);
        gs_turn_come_back();
        PyGILState_Release(state);
    }
}

// A result may be dropped while an exception is on its way, which this must not disturb.
static bool is_capturing(void *loan) {
    if (!Py_IsInitialized()) {
        return true;
    }
    gs_turn_step_away();
    const PyGILState_STATE state = PyGILState_Ensure();
    PyObject *type = NULL;
    PyObject *value = NULL;
    PyObject *traceback = NULL;
    PyErr_Fetch(&type, &value, &traceback);
    PyObject *answer = PyObject_CallMethod(loan, "is_capturing", NULL);
    const bool is_true = answer == Py_True;
    if (!answer && PyErr_ExceptionMatches(PyExc_KeyboardInterrupt)) {
        PyErr_SetInterrupt(); // So that Ctrl-C is raised again, where it can be.
    }
    Py_XDECREF(answer);
    PyErr_Restore(type, value, traceback);
    gs_turn_come_back();
    PyGILState_Release(state);
    return is_true;
}

const gs_lender gs_py_lender = {lend, count_spare_bytes, take_back, is_capturing};
