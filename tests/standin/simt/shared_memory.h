// Shared memory, which every block finds poisoned.
//
// A `__shared__` variable is compiled as a static one, which AddressSanitizer fences like any
// other. The module's own symbol table tells which of them belong to which kernel.
#pragma once

#include <cstddef>
#include <span>
#include <vector>

namespace simt {

size_t static_shared_bytes(const void *kernel);

// The dynamic shared memory of the running block.
inline std::span<char> running_dynamic_shared;

// One block's. All blocks of a kernel have their static variables at the same addresses, so a block
// that lets another run must put its own aside.
class SharedMemory {
  public:
    SharedMemory(const void *kernel, size_t dynamic_bytes);
    ~SharedMemory();
    SharedMemory(const SharedMemory &) = delete;
    SharedMemory &operator=(const SharedMemory &) = delete;

    // For a block that starts or resumes, and for one that pauses or has ended.
    void bring_in();
    void put_aside();
    void discard();

  private:
    const std::vector<std::span<char>> &statics_;
    std::span<char> dynamic_;
    std::vector<char> saved_statics_;
    bool is_in_use_ = false;
};

} // namespace simt
