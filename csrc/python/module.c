// The module gpusort._native. Importing it starts nothing: no CUDA, and no threads.
#define GS_IMPORTS_NUMPY
#include "csrc/python/binding.h"

static struct PyModuleDef definition = {
    .m_base = PyModuleDef_HEAD_INIT,
    .m_name = "gpusort._native",
    .m_doc = "The C runtime and CUDA kernels behind gpusort.",
    .m_size = -1,
};

PyMODINIT_FUNC PyInit__native(void);

PyMODINIT_FUNC PyInit__native(void) {
    if (PyArray_ImportNumPyAPI() < 0) {
        return NULL;
    }
    PyObject *module = PyModule_Create(&definition);
    if (module && (gs_py_add_errors(module) < 0 || gs_py_add_devices(module) < 0 ||
                   gs_py_add_memory(module) < 0 || gs_py_add_sort(module) < 0 ||
                   gs_py_add_tuning(module) < 0 || gs_py_add_link(module) < 0)) {
        Py_CLEAR(module);
    }
    return module;
}
