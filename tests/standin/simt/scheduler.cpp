#include "tests/standin/simt/scheduler.h"

#include <algorithm>
#include <deque>
#include <map>
#include <numeric>
#include <random>
#include <sstream>
#include <string>

#include "tests/standin/simt/block.h"

uint3 threadIdx, blockIdx, blockDim, gridDim;

namespace simt {
namespace {

// If pollers are woken so often while no thread exits or passes a barrier, they wait in vain.
constexpr unsigned max_idle_polls = 100'000;
// At one in so many of its barriers, a block of a cooperative grid gives way to another.
constexpr unsigned barriers_per_pause = 8;

// The first set bit from `start` on, wrapping round.
unsigned bit_from(uint32_t bits, unsigned start) {
    return (std::countr_zero(std::rotr(bits, static_cast<int>(start))) + start) % warp_lanes;
}

uint3 index_in(uint3 shape, size_t number) {
    return {static_cast<unsigned>(number % shape.x),
            static_cast<unsigned>(number / shape.x % shape.y),
            static_cast<unsigned>(number / shape.x / shape.y)};
}

void serve_threads(Handover handover);

// Never destroyed, since another thread may still be running a grid when the process exits.
Fibers &fibers = *new Fibers(serve_threads); // NOLINT(cert-err58-cpp,bugprone-throwing-*)

class Grid {
  public:
    Grid(const Launch &launch, void (*run_thread)(const void *), const void *context)
        : run_thread_(run_thread), context_(context), is_cooperative_(launch.is_cooperative),
          unstarted_(size_t{launch.blocks.x} * launch.blocks.y * launch.blocks.z) {
        std::iota(unstarted_.begin(), unstarted_.end(), 0);
        std::ranges::shuffle(unstarted_, generator_);
        do {
            start(blocks_.emplace_back(launch));
        } while (is_cooperative_ && !unstarted_.empty());
        for (size_t number = 0; number < blocks_.front().threads.size(); number++) {
            thread_indices_.push_back(index_in(launch.threads, number));
        }
    }

    void run() {
        enter(blocks_.front());
        choose_thread();
        Fibers::accept(Fibers::switch_over(&host_, fiber_of_chosen()));
    }

    // Runs the chosen thread, and after it each that needs a fiber, so that threads which never
    // wait cost no switch.
    void serve() {
        Fiber *own = thread_->fiber;
        for (;;) {
            run_thread_(context_);
            exit_thread();
            if (!choose_thread() || thread_->fiber) {
                break;
            }
            thread_->fiber = own;
        }
        fibers.give_back(own);
        Fibers::accept(Fibers::switch_over(own, thread_ ? thread_->fiber : &host_));
    }

    void join_warp(Exchange exchange, unsigned mask, uint64_t value, unsigned source, Place place) {
        thread_->place = place;
        thread_->value = value;
        thread_->mask = mask;
        thread_->source = static_cast<uint8_t>(source);
        thread_->exchange = exchange;
        if (!(mask >> lane_ & 1)) {
            fail("a lane is not in the mask that it gave");
        }
        warp_->exchanging |= 1U << lane_;
        if ((warp_->exchanging & mask) == (warp_->live & mask)) {
            warp_->try_exchange(lane_);
            first_lane_ = random_below(warp_lanes);
        }
    }

    void join_block(bool vote, bool is_for_grid, Place place) {
        thread_->place = place;
        if (is_for_grid && !is_cooperative_) {
            fail("a barrier of the grid needs a cooperative launch");
        }
        block_->arrive(vote, is_for_grid, place);
        try_barrier();
    }

    void join_pollers(Place place) {
        thread_->place = place;
        warp_->polling |= 1U << lane_;
        block_->polling_warps |= 1U << warp_number_;
    }

    // After any of those three. Returns the fiber to run next, which may be the running one.
    [[gnu::always_inline]] Fiber *give_way() {
        choose_thread();
        return fiber_of_chosen();
    }

    Votes votes() const {
        return block_->last_votes;
    }

    const Thread *thread() const {
        return thread_;
    }

  private:
    unsigned random_below(size_t bound) {
        return static_cast<unsigned>(generator_() % bound);
    }

    void start(Block &block) {
        block.start(index_in(gridDim, unstarted_.back()));
        unstarted_.pop_back();
    }

    void enter(Block &block) {
        if (&block != block_ || !is_cooperative_) {
            if (block_ && block_ != &block) {
                block_->shared.put_aside();
            }
            block.shared.bring_in();
        }
        block_ = &block;
        blockIdx = block.index;
        choose_warp();
    }

    void choose_warp() {
        warp_number_ = bit_from(block_->ready_warps, random_below(block_->warps.size()));
        warp_ = &block_->warps[warp_number_];
        first_lane_ = random_below(warp_lanes);
    }

    bool choose_block() {
        if (block_->live_count == 0 && !unstarted_.empty()) {
            start(*block_);
        }
        const size_t first = random_below(blocks_.size());
        for (size_t step = 0; step < blocks_.size(); step++) {
            Block &block = blocks_[(first + step) % blocks_.size()];
            if (block.ready_warps == 0 && block.polling_warps != 0) {
                if (++idle_polls_ > max_idle_polls) {
                    fail("threads spin on a value that no other will write");
                }
                block.wake_pollers();
            }
            if (block.ready_warps != 0) {
                enter(block);
                return true;
            }
        }
        if (std::ranges::any_of(blocks_, &Block::live_count)) {
            fail("a barrier cannot complete");
        }
        return false;
    }

    // Once the running warp cannot or should not go on. Returns false if every thread has exited.
    [[gnu::noinline]] bool leave_warp() {
        block_->ready_warps &= warp_->ready == 0 ? ~(1U << warp_number_) : ~0U;
        if (std::exchange(wants_pause_, false) || block_->ready_warps == 0) {
            return choose_block();
        }
        choose_warp();
        return true;
    }

    [[gnu::always_inline]] bool choose_thread() {
        if ((warp_->ready == 0 || wants_pause_) && !leave_warp()) {
            thread_ = nullptr;
            return false;
        }
        lane_ = bit_from(warp_->ready, first_lane_);
        warp_->ready &= ~(1U << lane_);
        thread_ = &warp_->lanes[lane_];
        thread_number = warp_number_ * warp_lanes + lane_;
        threadIdx = thread_indices_[thread_number];
        return true;
    }

    Fiber *fiber_of_chosen() {
        // NOLINTNEXTLINE(clang-analyzer-core.NullDereference): while a thread waits, one is chosen.
        if (!thread_->fiber) {
            thread_->fiber = fibers.take();
        }
        return thread_->fiber;
    }

    void try_barrier() {
        if (!block_->has_all_arrived()) {
            return;
        }
        idle_polls_ = 0;
        if (!block_->barrier.is_for_grid) {
            block_->open_barrier();
            wants_pause_ = blocks_.size() > 1 && random_below(barriers_per_pause) == 0;
            choose_warp();
        } else if (++blocks_at_barrier_ == blocks_.size()) {
            blocks_at_barrier_ = 0;
            std::ranges::for_each(blocks_, &Block::open_barrier);
            wants_pause_ = true;
        }
    }

    // Others may have been waiting for this thread alone.
    void exit_thread() {
        idle_polls_ = 0;
        thread_->fiber = nullptr;
        warp_->live &= ~(1U << lane_);
        block_->live_count--;
        for_each_bit(warp_->exchanging, [&](unsigned lane) {
            if (warp_->exchanging >> lane & 1) {
                warp_->try_exchange(lane);
            }
        });
        try_barrier();
    }

    [[noreturn]] void fail(const char *complaint) const {
        std::map<std::string, unsigned> counts;
        for (const Block &block : blocks_) {
            for (const Thread &thread : block.threads) {
                if (thread.fiber) {
                    const Place place = thread.place;
                    std::ostringstream where;
                    where << place.file_name() << ':' << place.line() << ", in "
                          << place.function_name();
                    counts[where.str()]++;
                }
            }
        }
        std::string report = complaint;
        for (const auto &[place, count] : counts) {
            report += "\n  " + std::to_string(count) + " threads are at " + place;
        }
        standin_fail(report.c_str());
    }

    void (*run_thread_)(const void *);
    const void *context_;
    bool is_cooperative_;
    std::minstd_rand generator_{standin_random()};
    std::vector<size_t> unstarted_; // Blocks, by number.
    std::deque<Block> blocks_;      // All of a cooperative grid, or else one at a time.
    std::vector<uint3> thread_indices_;
    Fiber host_{};

    // What is running.
    Block *block_ = nullptr;
    Warp *warp_ = nullptr;
    Thread *thread_ = nullptr;
    unsigned warp_number_ = 0, lane_ = 0;

    unsigned first_lane_ = 0; // The ready lanes of a warp run in turn, from this one on.
    bool wants_pause_ = false;
    size_t blocks_at_barrier_ = 0;
    unsigned idle_polls_ = 0;
};

Grid *running;

void serve_threads(Handover handover) {
    Fibers::accept(handover);
    for (;;) {
        running->serve();
    }
}

// The switch must be a tail call, which GCC does not make of it once this is inlined.
[[gnu::noinline]] Handover wait() {
    Fiber *own = running->thread()->fiber;
    Fiber *next = running->give_way();
    if (next == own) {
        return {own->context, own};
    }
    return boost::context::detail::jump_fcontext(next->context, own);
}

} // namespace

void run_grid(const Launch &launch, void (*run_thread)(const void *), const void *context) {

    gridDim = launch.blocks;
    blockDim = launch.threads;
    Grid grid(launch, run_thread, context);
    running = &grid;
    grid.run();
    running = nullptr;
}

Handover wait_for_warp(Exchange exchange, unsigned mask, uint64_t value, unsigned source,
                       Place place) {
    running->join_warp(exchange, mask, value, source, place);
    return wait();
}

Handover wait_for_block(bool vote, bool is_for_grid, Place place) {
    running->join_block(vote, is_for_grid, place);
    return wait();
}

Handover wait_for_others(Place place) {
    running->join_pollers(place);
    return wait();
}

uint64_t resume_with_result(Handover handover) {
    Fibers::accept(handover);
    return running->thread()->result;
}

Votes resume_with_votes(Handover handover) {
    Fibers::accept(handover);
    return running->votes();
}

} // namespace simt
