// Tells "auto" whether a call would be held up by other threads' calls, or hold them up. Every sort
// of a middling size asks, with the GIL, so this is one call of C. The GIL guards the state here.
#include "csrc/python/binding.h"

#include "csrc/runtime/turn.h"

// Counts the other threads that have asked in this period of `period_seconds`, or in the last.
static size_t count_other_threads(double period_seconds) {
    static size_t period = 1, count, earlier_count;
    static double began_at;
    static _Thread_local size_t counted_in;
    const double now = gs_now_seconds();
    if (now > began_at + period_seconds) {
        earlier_count = now < began_at + 2 * period_seconds ? count : 0;
        began_at = now;
        count = 0;
        period++;
    }
    count += counted_in != period;
    counted_in = period;
    return gs_max(earlier_count, count) - 1;
}

static PyObject *is_contended(PyObject *Py_UNUSED(module), PyObject *const *arguments,
                              Py_ssize_t count) {
    enum { DEVICE, CALL, EACH_THREAD, PERIOD, SLACK, COUNT };
    int device = -1;
    if (!gs_py_check_count(count, COUNT) ||
        (arguments[DEVICE] != Py_None && !gs_py_device_index(arguments[DEVICE], &device))) {
        return NULL;
    }
    double seconds[COUNT];
    for (int i = CALL; i < COUNT; i++) {
        seconds[i] = PyFloat_AsDouble(arguments[i]);
        if (PyErr_Occurred()) {
            return NULL;
        }
    }
    const double delay = (double)count_other_threads(seconds[PERIOD]) * seconds[EACH_THREAD];
    const double wait = device < 0 ? 0 : gs_turn_expected_wait(device, seconds[CALL]);
    return PyBool_FromLong(delay + wait > seconds[SLACK]);
}

static PyMethodDef functions[] = {
    {"is_contended", GS_PY_FUNCTION(is_contended), METH_FASTCALL, NULL},
    {0},
};

int gs_py_add_contention(PyObject *module) {
    return PyModule_AddFunctions(module, functions);
}
