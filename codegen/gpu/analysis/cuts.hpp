// A slice *cuts* a digit of a layout if it takes its elements from only some of the threads that differ in that digit.
// Those elements must then change threads. Where a kernel takes a tile apart, as butterflies and small matrices do,
// this looks ahead for the digits that stay uncut the longest, so that the tile changes its layout as seldom as it can.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <vector>

#include "codegen/gpu/target/context.hpp"

namespace tilery::codegen::gpu {

/// Where a binary digit of a slice's source lies in the slice. Nothing if it is cut. Here an `exchange` counts as a
/// slice.
std::optional<ir::Digit> digit_in_slice(const Op& slice, ir::Digit digit);

class Cuts {
 public:
  explicit Cuts(const ir::Function& function);

  /// In program order: the tiles whose slices, with those of what is made from them, add up to their whole size.
  [[nodiscard]] const std::vector<const Value*>& taken_apart() const { return taken_apart_; }
  /// Over how many threads such a tile can be spread and never be cut.
  [[nodiscard]] std::int64_t uncut_threads(const Value* x) const;
  /// Nothing if its own slices leave too few digits for these threads.
  [[nodiscard]] std::optional<Layout> layout_for(const Value* x, int threads) const;

 private:
  static constexpr int never = INT32_MAX;

  struct Fate {
    /// The position in the program of the first operation that cuts the digit.
    int cut_at = never;
    /// How many elements it steps over in the last tile that has it, which may be stored.
    std::int64_t step = 0;
  };

  struct Future {
    std::map<ir::Digit, Fate> digits;
    /// Those that the tile's own slices cut, and the position of the last of these.
    std::set<ir::Digit> cut_here;
    int last_slice = -1;
    /// Along the path that slices the most.
    std::int64_t own_sliced = 0;
    std::int64_t later_sliced = 0;
  };

  Future& future_of(const Value* x);
  void look_back(const Op& op, int position);

  std::vector<std::optional<Future>> futures_;
  std::vector<const Value*> taken_apart_;
};

}  // namespace tilery::codegen::gpu
