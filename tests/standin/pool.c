// Device memory is poisoned each time that the pool hands it out. Otherwise a kernel that wrote
// nothing might find the right answer there, from the call before. The linker sends the runtime's
// calls of gs_pool_take here.
#include "tests/standin/standin.h"

#include "csrc/runtime/device_pool.h"

// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's names.
__typeof__(gs_pool_take) __real_gs_pool_take, __wrap_gs_pool_take;

gs_status __wrap_gs_pool_take(int device, const gs_pool_request *request, char **workspace) {
    GS_TRY(__real_gs_pool_take(device, request, workspace));
    size_t workspace_bytes =
        gs_pool_request_bytes(request) - (request->fixture ? request->fixture->bytes : 0);
    for (size_t i = 0; i < request->result_count; i++) {
        standin_poison(request->results[i]->data, request->results[i]->bytes);
        workspace_bytes -= request->results[i]->bytes;
    }
    if (workspace_bytes > 0) {
        standin_fence(*workspace, workspace_bytes);
        standin_poison(*workspace, workspace_bytes);
    }
    return GS_OK;
}
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
