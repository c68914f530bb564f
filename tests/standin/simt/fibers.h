// A pool of Boost.Context's fibers, which hand the CPU straight to each other.
//
// It uses the library's bare switch, which can be the last call of a function. The CPU then has no
// return to mispredict, and a switch was measured to take 8 ns in place of 18.
#pragma once

#include <sys/mman.h>

#include <deque>
#include <vector>

#include "tests/standin/simt/scheduler.h"
#include "tests/standin/standin.h"

namespace simt {

struct Fiber {
    boost::context::detail::fcontext_t context; // Where it has stopped.
};

class Fibers {
  public:
    // Each fiber calls `body` when it first runs, and must never return from it.
    explicit Fibers(void (*body)(Handover)) : body_(body) {}

    Fiber *take() {
        if (idle_.empty()) {
            return create();
        }
        Fiber *fiber = idle_.back();
        idle_.pop_back();
        return fiber;
    }

    void give_back(Fiber *fiber) {
        idle_.push_back(fiber);
    }

    // Returns once another fiber has switched back to `from`, which is the running one.
    static Handover switch_over(Fiber *from, Fiber *to) {
        return boost::context::detail::jump_fcontext(to->context, from);
    }

    // The first thing that a fiber does after a switch. It notes where the other one has stopped.
    static void accept(Handover handover) {
        static_cast<Fiber *>(handover.data)->context = handover.fctx;
    }

  private:
    // A cooperative grid can have 100,000 threads, and a process only 65,000 mappings. So stacks
    // are mapped together with no guard pages, and the build bounds the size of a frame instead.
    // Most of the room is for a sanitizer's report.
    static constexpr size_t stack_bytes = 256 << 10;
    static constexpr size_t stacks_per_mapping = 1024;

    [[gnu::noinline]] Fiber *create() {
        const size_t number = all_.size() % stacks_per_mapping;
        if (number == 0) {
            mapping_ = mmap(nullptr, stacks_per_mapping * stack_bytes, PROT_READ | PROT_WRITE,
                            MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
            standin_require(mapping_ != MAP_FAILED, "there is no room for more fibers");
            madvise(mapping_, stacks_per_mapping * stack_bytes, MADV_NOHUGEPAGE);
        }
        // Staggered, or the tops of all stacks would compete for the same lines of the cache.
        const size_t bytes = stack_bytes - number % 61 * 320;
        char *top = static_cast<char *>(mapping_) + number * stack_bytes + bytes;
        return &all_.emplace_back(Fiber{boost::context::detail::make_fcontext(top, bytes, body_)});
    }

    void (*body_)(Handover);
    void *mapping_ = nullptr; // The latest.
    std::deque<Fiber> all_;
    std::vector<Fiber *> idle_;
};

} // namespace simt
