// Detour: a callable that offers its arguments to one function, and passes them to another if the
// first returns NotImplemented. It is in C so that no frame of ours lies between the caller and the
// second function, whose warnings and tracebacks then name the caller's line as they would have.
#include "csrc/python/binding.h"

typedef struct {
    PyObject ob_base;
    PyObject *attempt;
    PyObject *original;
} detour;

static int traverse(PyObject *object, visitproc visit, void *arg) {
    Py_VISIT(Py_TYPE(object));
    Py_VISIT(((detour *)object)->attempt);
    Py_VISIT(((detour *)object)->original);
    return 0;
}

static void destroy(PyObject *object) {
    PyTypeObject *type = Py_TYPE(object);
    PyObject_GC_UnTrack(object);
    Py_DECREF(((detour *)object)->attempt);
    Py_DECREF(((detour *)object)->original);
    PyObject_GC_Del(object);
    Py_DECREF((PyObject *)type);
}

static PyObject *create(PyTypeObject *type, PyObject *arguments, PyObject *Py_UNUSED(keywords)) {
    PyObject *attempt = NULL;
    PyObject *original = NULL;
    if (!PyArg_ParseTuple(arguments, "OO", &attempt, &original)) {
        return NULL;
    }
    detour *made = (detour *)PyType_GenericAlloc(type, 0);
    if (made) {
        made->attempt = Py_NewRef(attempt);
        made->original = Py_NewRef(original);
    }
    return (PyObject *)made;
}

static PyObject *call(PyObject *object, PyObject *arguments, PyObject *keywords) {
    const detour *self = (detour *)object;
    PyObject *result =
        PyObject_CallFunctionObjArgs(self->attempt, arguments, keywords ? keywords : Py_None, NULL);
    if (result != Py_NotImplemented) {
        return result;
    }
    Py_DECREF(result);
    return PyObject_Call(self->original, arguments, keywords);
}

static PyType_Slot slots[] = {GS_PY_SLOT(Py_tp_new, create),
                              GS_PY_SLOT(Py_tp_dealloc, destroy),
                              GS_PY_SLOT(Py_tp_traverse, traverse),
                              GS_PY_SLOT(Py_tp_call, call),
                              {0}};

int gs_py_add_detours(PyObject *module) {
    const unsigned flags =
        Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE | Py_TPFLAGS_HAVE_GC | Py_TPFLAGS_IMMUTABLETYPE;
    PyObject *type =
        PyType_FromSpec(&(PyType_Spec){"gpusort._native.Detour", sizeof(detour), 0, flags, slots});
    const int status = PyModule_AddObjectRef(module, "Detour", type);
    Py_XDECREF(type);
    return status;
}
