// plan and run, which serve every operation. A run does without the GIL, and still answers Ctrl-C.
#include "csrc/python/binding.h"

#include "csrc/runtime/turn.h"

// A host result is made beforehand, which spares taking the GIL under the device's lock. One this
// large waits for the plan, in case the host could not even promise memory that the GPU will
// refuse.
#define MIN_DEFERRED_BYTES (1024 * GS_MIB)

static PyTypeObject *outcome_type;

static PyStructSequence_Field outcome_fields[] = {
    {"results", NULL},         {"report", NULL},           {"algorithm", NULL},
    {"device_bytes", NULL},    {"batch_count", NULL},      {"upload_seconds", NULL},
    {"compute_seconds", NULL}, {"download_seconds", NULL}, {0},
};

// It consumes `results`, which may be NULL after a failure.
static PyObject *make_outcome(const gs_outcome *outcome, PyObject *results) {
    PyObject *made = results ? PyStructSequence_New(outcome_type) : NULL;
    if (!made) {
        Py_XDECREF(results);
        return NULL;
    }
    PyObject *values[] = {
        results,
        PyLong_FromUnsignedLongLong(outcome->report),
        PyUnicode_FromString(outcome->algorithm),
        PyLong_FromSize_t(outcome->device_bytes),
        PyLong_FromSize_t(outcome->batch_count),
        PyFloat_FromDouble(outcome->phases.upload_seconds),
        PyFloat_FromDouble(outcome->phases.compute_seconds),
        PyFloat_FromDouble(outcome->phases.download_seconds),
    };
    for (size_t i = 0; i < sizeof values / sizeof *values; i++) {
        PyStructSequence_SetItem(made, (Py_ssize_t)i, values[i]);
    }
    if (PyErr_Occurred()) {
        Py_CLEAR(made);
    }
    return made;
}

static PyObject *plan(PyObject *Py_UNUSED(module), PyObject *arguments) {
    PyObject *object = NULL;
    size_t budget_bytes = 0;
    int device = 0;
    if (!PyArg_ParseTuple(arguments, "OiO&", &object, &device, gs_py_size, &budget_bytes)) {
        return NULL;
    }
    gs_py_request request;
    PyObject *planned = NULL;
    if (gs_py_read_request(object, &request)) {
        gs_outcome outcome;
        const gs_status status = gs_request_plan(&request.request, device, budget_bytes, &outcome);
        planned = status == GS_OK ? make_outcome(&outcome, PyList_New(0)) : gs_py_raise(status);
    }
    gs_py_free_request(&request);
    return planned;
}

// A daemon thread that asks for the GIL while Python shuts down never gets it.
void gs_py_take_gil(gs_py_call *call) {
    gs_turn_step_away();
    PyEval_RestoreThread(call->thread);
}

void gs_py_release_gil(gs_py_call *call) {
    gs_turn_come_back();
    call->thread = PyEval_SaveThread();
}

static bool signal_handler_raised(void *context) {
    gs_py_call *call = context;
    gs_py_take_gil(call);
    const bool raised = PyErr_CheckSignals() < 0;
    gs_py_release_gil(call);
    return raised;
}

static bool make_host_result(gs_py_result *result, gs_operand *operand) {
    result->array = gs_py_make_array(&result->new, operand->count);
    if (result->array) {
        operand->view.data = PyArray_BYTES((PyArrayObject *)result->array);
        operand->pooled = gs_py_is_pooled(result->array) ? operand->view.data : NULL;
    }
    return result->array;
}

static gs_status make_deferred_result(void *context, size_t position, gs_operand *result) {
    gs_py_call *call = context;
    gs_py_take_gil(call);
    const bool is_made = make_host_result(&call->request.results[position], result);
    gs_py_release_gil(call);
    return is_made ? GS_OK : gs_fail_to_allocate();
}

static bool make_early_results(const gs_py_request *whole) {
    const gs_request *request = &whole->request;
    bool are_made = true;
    for (size_t i = 0; are_made && i < request->result_count; i++) {
        gs_operand *result = &request->operands[request->input_count + i];
        if (result->is_new && result->is_on_host && !result->is_counted &&
            gs_view_bytes(&result->view) < MIN_DEFERRED_BYTES) {
            are_made = make_host_result(&whole->results[i], result);
        }
    }
    return are_made;
}

// None, or an array of one float64.
static bool read_meter(PyObject *object, gs_target *target) {
    PyArrayObject *cell = (PyArrayObject *)object;
    if (object == Py_None) {
        return true;
    }
    if (!PyArray_Check(object) || PyArray_NBYTES(cell) != sizeof(gs_meter) ||
        !PyArray_ISCARRAY(cell)) {
        return gs_py_refuse("a meter is an array of one float64");
    }
    target->meter = (gs_meter *)PyArray_DATA(cell);
    return true;
}

bool gs_py_read_call(PyObject *request, PyObject *object, gs_py_call *call) {
    if (!gs_py_read_request(request, &call->request)) {
        return false;
    }
    gs_target *target = &call->target;
    *target = (gs_target){.make_host_result = make_deferred_result};
    target->device = (int)GS_PY_SIZE(object, device);
    target->limit_bytes = GS_PY_SIZE(object, limit);
    target->max_budget_bytes = GS_PY_SIZE(object, budget);
    PyObject *patience = GS_PY_GET(object, patience);
    target->patience_seconds = PyErr_Occurred() ? 0 : PyFloat_AsDouble(patience);
    if (GS_PY_FLAG(object, handles_signals)) { // Other threads would wait for the GIL in vain.
        target->interrupt.is_requested = signal_handler_raised;
    }
    call->neighbour = gs_py_as_view(GS_PY_GET(object, neighbour));
    return read_meter(GS_PY_GET(object, meter), target) && !PyErr_Occurred();
}

// Returns a list of the results that were asked for. It takes over all their blocks in any case.
static PyObject *collect_results(const gs_py_request *whole) {
    const gs_request *request = &whole->request;
    PyObject *list = PyList_New(0);
    for (size_t i = 0; i < request->result_count; i++) {
        const gs_operand *operand = &request->operands[request->input_count + i];
        gs_py_result *result = &whole->results[i];
        if (operand->block) {
            result->array = gs_py_make_view(&result->new, operand->count, operand->block);
        }
        if (list && operand->is_given &&
            (!result->array || PyList_Append(list, result->array) < 0)) {
            Py_CLEAR(list);
        }
    }
    return list;
}

PyObject *gs_py_run(gs_py_call *call, gs_outcome *outcome) {
    gs_target *target = &call->target;
    target->context = target->interrupt.context = call;
    if (call->neighbour) {
        target->lender = &gs_py_lender;
        target->lender_stream = gs_py_stream_of(call->neighbour);
    }
    if (!make_early_results(&call->request)) {
        return NULL;
    }
    call->thread = PyEval_SaveThread();
    const gs_status status = gs_request_run(&call->request.request, target, outcome);
    PyEval_RestoreThread(call->thread);
    if (status != GS_OK) {
        return gs_py_raise(status);
    }
    PyObject *results = collect_results(&call->request);
    // Raised any later, a KeyboardInterrupt would keep the results alive in its traceback.
    if (results && PyErr_CheckSignals() < 0) {
        Py_CLEAR(results);
    }
    return results;
}

static PyObject *run(PyObject *Py_UNUSED(module), PyObject *const *arguments, Py_ssize_t count) {
    if (!gs_py_check_count(count, 2)) {
        return NULL;
    }
    gs_py_call call;
    gs_outcome outcome;
    PyObject *results =
        gs_py_read_call(arguments[0], arguments[1], &call) ? gs_py_run(&call, &outcome) : NULL;
    gs_py_free_request(&call.request);
    return make_outcome(&outcome, results);
}

static PyMethodDef functions[] = {
    {"plan", plan, METH_VARARGS, NULL},
    {"run", GS_PY_FUNCTION(run), METH_FASTCALL, NULL},
    {0},
};

int gs_py_add_calls(PyObject *module) {
    outcome_type = PyStructSequence_NewType(
        &(PyStructSequence_Desc){"gpusort._native.Outcome", NULL, outcome_fields,
                                 sizeof outcome_fields / sizeof *outcome_fields - 1});
    if (PyModule_AddObjectRef(module, "Outcome", (PyObject *)outcome_type) < 0) {
        return -1;
    }
    return PyModule_AddFunctions(module, functions);
}
