// The front end of the fused kernels: a group reads a frame of raw samples into its registers,
// subtracts their level and weights them.
#pragma once

#include "kernels/block.cuh"
#include "kernels/fft/groups.cuh"
#include "kernels/fft/parts.cuh"

namespace gs {

struct FrontEnd {
    gs_frames frames;
    Level<float> offset;
    ptrdiff_t hop_parts;
    size_t whole_starts; // A frame that starts at a lower part lies wholly within its row.
    int part_bytes, line_parts;
    int part_count;  // The parts in a frame before it is padded.
    float2 gains;    // Factors for the two parts of each value.
    bool has_levels; // There is something to subtract.

    FrontEnd(const gs_frames &all, float2 factors)
        : frames(all), offset(Level<float>::of_offsets(all.front)),
          hop_parts(static_cast<ptrdiff_t>(all.hop * gs_part_count(&all.front))),
          whole_starts(all.row_length < all.length
                           ? 0
                           : (all.row_length - all.length) * gs_part_count(&all.front) + 1),
          part_bytes(static_cast<int>(gs_raw_part_bytes(&all.front))),
          line_parts(cache_line_bytes / part_bytes),
          part_count(static_cast<int>(all.length * gs_part_count(&all.front))), gains(factors),
          has_levels(all.front.detrend != GS_KEEP_TREND || all.front.offsets[0] != 0 ||
                     all.front.offsets[1] != 0) {}
};

// One thread's share of reading the frames of a sequence.
template <int length>
class FrameReader {
  public:
    __device__ FrameReader(const FrontEnd &front, const Group<length> &group,
                           const Sequence &sequence)
        : front_(front), group_(group), row_(row_at(front.frames, sequence.row)),
          start_(frame_at(front.frames, 0, 0).start +
                 static_cast<ptrdiff_t>(sequence.first) * front.hop_parts) {
        prefetch_frame();
    }

    // Reads a frame, and synchronises the group as GroupFft requires between frames. Unless the
    // sequence `goes_on`, the next call reads the same frame again.
    __device__ __forceinline__ void read(Values &values, bool goes_on, float2 *warp_sums) {
        with_common_parts(front_.frames.front.type, row_,
                          [&](const auto *row) { load(row + start_, values); });
        if (goes_on) {
            start_ += front_.hop_parts;
            prefetch_frame();
        }
        weigh(values, fine_level(values, warp_sums));
    }

  private:
    using Fft = GroupFft<length>;
    static constexpr int group_size = Fft::group_size;

    __device__ bool is_complex() const {
        return front_.frames.front.is_complex;
    }
    __device__ bool detrends() const {
        return front_.frames.front.detrend == GS_REMOVE_MEAN;
    }
    __device__ bool is_padded() const {
        return front_.part_count < 2 * length;
    }

    __device__ bool is_whole() const {
        return static_cast<size_t>(start_) < front_.whole_starts;
    }

    // Returns the positions in the frame that the row has parts for, from `low` up to `high`.
    __device__ Range<int> inner_positions() const {
        if (is_whole()) {
            return {0, front_.part_count};
        }
        const auto within_frame = [&](ptrdiff_t position) {
            return static_cast<int>(
                lesser<ptrdiff_t>(greater<ptrdiff_t>(position, 0), front_.part_count));
        };
        const auto row_parts = static_cast<ptrdiff_t>(front_.frames.row_length << is_complex());
        return {within_frame(-start_), within_frame(row_parts - start_)};
    }

    __device__ void prefetch_frame() const {
        if (const int at = group_.member * front_.line_parts;
            at < front_.part_count && is_whole()) {
            prefetch(row_ + (start_ + at) * front_.part_bytes);
        }
    }

    // Loads this thread's values, and subtracts the coarse level. A missing part becomes the fine
    // level, and so zero in the end. Under a trend only padding is missing, which must add nothing
    // to the mean.
    template <typename Part>
    __device__ __forceinline__ void load(const Part *parts, Values &values) const {
        using Pair = Vector<Part, 2>;
        float2 level = {front_.offset.coarse[0], front_.offset.coarse[1]};
        float2 missing = {front_.offset.fine[0], front_.offset.fine[1]};
        if (detrends()) {
            const Part *pivot = parts + pivot_position(front_.frames);
            level = {static_cast<float>(pivot[0]), static_cast<float>(pivot[is_complex()])};
            missing = {};
        }
        if (is_whole() && !is_padded() && Pair::fits(parts)) {
            unrolled<values_per_thread>([&](int k) {
                const Pair pair = *reinterpret_cast<const Pair *>(parts + group_.position(k));
                values[k] = {static_cast<float>(pair.at[0]), static_cast<float>(pair.at[1])};
            });
            if (front_.has_levels) {
                unrolled<values_per_thread>([&](int k) { values[k] = values[k] - level; });
            }
            return;
        }
        const Range<int> inner = inner_positions();
        const auto inner_count = static_cast<unsigned>(inner.high - inner.low);
        const auto part = [&](int at, float its_level, float otherwise) {
            const bool is_inner = static_cast<unsigned>(at - inner.low) < inner_count;
            return is_inner ? static_cast<float>(parts[at]) - its_level : otherwise;
        };
        const Group<length> group;
        unrolled<values_per_thread>([&](int k) {
            const int at = group.position(k);
            values[k] = {part(at, level.x, missing.x), part(at + 1, level.y, missing.y)};
        });
    }

    // Returns the level that remains to be subtracted: the mean of the values, or else the fine
    // part of the offset. It also synchronises the group.
    __device__ __forceinline__ float2 fine_level(const Values &values, float2 *warp_sums) const {
        if (!detrends()) {
            Fft::sync();
            return {front_.offset.fine[0], front_.offset.fine[1]};
        }
        float2 sum = values[0];
        unrolled<values_per_thread - 1>([&](int k) { sum = sum + values[k + 1]; });
        constexpr int lanes = lesser(group_size, warp_lanes);
        if (is_complex()) {
            sum = {warp_sum<lanes>(sum.x), warp_sum<lanes>(sum.y)};
        } else {
            sum.x = sum.y = warp_sum<lanes>(sum.x + sum.y);
        }
        warp_sums += group_.index * group_size / warp_lanes;
        if (group_size > warp_lanes && group_.member % warp_lanes == 0) {
            warp_sums[group_.member / warp_lanes] = sum;
        }
        Fft::sync();
        if constexpr (group_size > warp_lanes) {
            sum = warp_sums[0];
            unrolled<group_size / warp_lanes - 1>([&](int k) { sum = sum + warp_sums[k + 1]; });
        }
        const float share = __frcp_rn(static_cast<float>(front_.part_count >> is_complex()));
        return {sum.x * share, sum.y * share};
    }

    __device__ __forceinline__ void weigh(Values &values, float2 level) const {
        const auto *window = static_cast<const float *>(front_.frames.front.window);
        const auto scale = static_cast<float>(front_.frames.front.scale);
        const float2 gains = front_.gains;
        const Group<length> group;
        const auto apply = [&](auto weights_at) {
            unrolled<values_per_thread>([&](int k) {
                const float2 weights = weights_at(group.position(k));
                values[k] = {fmaf(values[k].x, gains.x, -level.x * gains.x) * weights.x,
                             fmaf(values[k].y, gains.y, -level.y * gains.y) * weights.y};
            });
        };
        if (is_padded() && window) {
            const auto weight = [&](int at) {
                return at < front_.part_count ? __ldg(window + at) : 0;
            };
            apply([&](int at) { return float2{weight(at), weight(at + 1)}; });
        } else if (is_padded()) {
            const auto weight = [&](int at) { return at < front_.part_count ? scale : 0; };
            apply([&](int at) { return float2{weight(at), weight(at + 1)}; });
        } else if (window) {
            apply([&](int at) { return __ldg(reinterpret_cast<const float2 *>(window + at)); });
        } else if (front_.has_levels) {
            apply([&](int) { return float2{scale, scale}; });
        } else {
            const float2 factors = {gains.x * scale, gains.y * scale};
            unrolled<values_per_thread>(
                [&](int k) { values[k] = {values[k].x * factors.x, values[k].y * factors.y}; });
        }
    }

    const FrontEnd &front_;
    Group<length> group_;
    const char *row_;
    ptrdiff_t start_; // Of the next frame, in parts.
};

} // namespace gs
