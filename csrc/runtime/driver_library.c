#include "csrc/runtime/driver_library.h"

#include <dlfcn.h>
#include <stddef.h>

void *gs_driver_function(const char *name) {
    void *library = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
    if (!library) {
        return NULL;
    }
    void *function = dlsym(library, name);
    (void)dlclose(library); // Whoever loaded it still holds it.
    return function;
}
