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
    int (*const families[])(PyObject *) = {
        gs_py_add_members,     gs_py_add_errors,    gs_py_add_devices, gs_py_add_memory,
        gs_py_add_device_view, gs_py_add_dlpack,    gs_py_add_calls,   gs_py_add_kept_calls,
        gs_py_add_contention,  gs_py_add_host_work, gs_py_add_strings, gs_py_add_tuning,
        gs_py_add_detours,
    };
    PyObject *module = PyModule_Create(&definition);
    for (size_t i = 0; module && i < sizeof families / sizeof *families; i++) {
        if (families[i](module) < 0) {
            Py_CLEAR(module);
        }
    }
    return module;
}
