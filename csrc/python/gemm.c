// matmul and sgemm. The plan and the run take the same request, whose arrays are all NumPy's or all
// DeviceViews.
#include "csrc/python/binding.h"

#include "csrc/ops/gemm/run.h"

static bool fail_to_match(void) {
    return gs_py_refuse("the operands of a product do not match");
}

static bool read_operand(PyObject *object, gs_operand operand, gs_gemm_task *task) {
    gs_device_array array;
    PyArray_Descr *dtype = gs_py_any_array(object, &array);
    if (!dtype || dtype->type_num != NPY_FLOAT ||
        PyArray_Check(object) == task->request.is_resident) {
        return false;
    }
    task->request.operands[operand] = array.view;
    task->streams[operand] = array.stream;
    return true;
}

// A new result on the device is given by its shape.
static bool read_result(PyObject *object, gs_gemm_task *task) {
    gs_gemm_request *request = &task->request;
    if (!request->is_resident || !request->is_result_new) {
        return read_operand(object, GS_RESULT, task);
    }
    gs_view *result = &request->operands[GS_RESULT];
    *result = (gs_view){.element_bytes = sizeof(float)};
    task->streams[GS_RESULT] = task->streams[GS_A];
    if (!gs_py_shape(object, result)) {
        return false;
    }
    gs_view_set_packed_strides(result);
    return true;
}

typedef struct {
    gs_gemm_task task;
    PyObject *result;
} gemm_arguments;

static int read_request(PyObject *object, void *destination) {
    gemm_arguments *gemm = destination;
    gs_gemm_task *task = &gemm->task;
    gs_gemm_request *request = &task->request;
    PyObject *inputs[GS_RESULT] = {0};
    int is_new = 0;
    int may_split = 0;
    if (!PyArg_ParseTuple(object, "OOOOpffp", &inputs[GS_A], &inputs[GS_B], &inputs[GS_C],
                          &gemm->result, &is_new, &request->alpha, &request->beta, &may_split)) {
        return false;
    }
    request->is_resident = !PyArray_Check(inputs[GS_A]);
    request->is_result_new = is_new;
    request->may_split = may_split;
    request->tuning = *gs_py_gemm_tuning();
    if (!read_operand(inputs[GS_A], GS_A, task) || !read_operand(inputs[GS_B], GS_B, task) ||
        !read_result(gemm->result, task)) {
        return fail_to_match();
    }
    task->streams[GS_C] = task->streams[GS_A];
    if ((request->beta != 0 && !read_operand(inputs[GS_C], GS_C, task)) ||
        !gs_arrange_gemm(request)) {
        return fail_to_match();
    }
    if (gs_batch_ndim(request) > GS_BATCH_DIMS && gs_gemm_overwrites_input(request)) {
        return gs_py_refuse(
            "with a batch of so many axes, out must not share memory with an operand");
    }
    return true;
}

static PyObject *plan_product(PyObject *Py_UNUSED(module), PyObject *arguments) {
    gemm_arguments gemm;
    size_t budget_bytes = 0;
    if (!PyArg_ParseTuple(arguments, "O&O&", read_request, &gemm, gs_py_size, &budget_bytes)) {
        return NULL;
    }
    gs_gemm_plan plan;
    gs_plan_gemm(&plan, &gemm.task.request, budget_bytes);
    return gs_py_plan(gs_describe_gemm_plan(&plan));
}

static PyObject *run_product(PyObject *Py_UNUSED(module), PyObject *arguments) {
    gemm_arguments gemm;
    gs_py_call call;
    if (!PyArg_ParseTuple(arguments, "O&O&", read_request, &gemm, gs_py_target, &call)) {
        return NULL;
    }
    const gs_gemm_request *request = &gemm.task.request;
    if (!request->is_resident &&
        PyArray_FailUnlessWriteable((PyArrayObject *)gemm.result, "the result array") < 0) {
        return NULL;
    }
    size_t budget_bytes = call.budget_bytes;
    PyObject *owner = NULL;
    if (request->is_resident && request->is_result_new) {
        const size_t bytes = gs_view_bytes(&request->operands[GS_RESULT]);
        budget_bytes -= gs_min(budget_bytes, gs_block_footprint(bytes));
        owner = gs_py_add_result(&call, bytes);
    } else {
        owner = gs_py_none();
    }
    if (!owner) {
        return NULL;
    }
    const gs_status status = gs_gemm_run(&gemm.task, budget_bytes, gs_py_call_begin(&call));
    return gs_py_call_end_with(&call, status, owner);
}

static PyMethodDef functions[] = {
    {"plan_product", plan_product, METH_VARARGS, NULL},
    {"run_product", run_product, METH_VARARGS, NULL},
    {0},
};

int gs_py_add_gemm(PyObject *module) {
    return PyModule_AddFunctions(module, functions);
}
