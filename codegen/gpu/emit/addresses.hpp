// Where a thread's registers lie: in an array, and in a slot of shared memory.
#pragma once

#include "codegen/gpu/analysis/access.hpp"
#include "codegen/gpu/analysis/swizzle.hpp"
#include "codegen/gpu/emit/emitter.hpp"

namespace tilery::codegen::gpu {

class ArrayPlaces {
 public:
  /// For any operation with the `reads` or `writes` trait, whose tile is laid out as `share`.
  ArrayPlaces(Emitter& e, const Op& op, const Share& share);

  AccessPattern access;

  /// The widest vector that both memory and the layout allow.
  [[nodiscard]] int width() const;
  /// In the array's `space_of`.
  [[nodiscard]] Reg address(int reg) const;
  /// Whether the register is in the array, not padding, and not masked.
  [[nodiscard]] Reg is_live(int reg) const;

  // For tiled operations.
  /// How many elements of the array and the tile there are from this register on, along the contiguous axis.
  [[nodiscard]] Reg remaining(int reg) const;
  /// Whether the array's end cuts no vector of this tile.
  [[nodiscard]] Reg is_uncut() const;
  /// Whether the whole tile is in the array; or just false, where knowing it would save too little.
  [[nodiscard]] Reg is_interior() const;
  /// The same places, once that is known.
  [[nodiscard]] ArrayPlaces without_bounds() const;

 private:
  /// The part of one tile axis that is in the array, less the thread's origin.
  struct Window {
    std::optional<Reg> begin;
    Reg end;
  };

  /// For a coordinate along one of the array's axes.
  [[nodiscard]] bool is_surely_inside(std::size_t axis) const;

  Emitter& e_;
  const Op& op_;
  const Share& share_;
  ArrayRegs array_;
  bool is_local_;
  /// Whether extents and distances fit 32 bits.
  bool is_small_;
  Reg inside_;
  Reg uncut_;
  Reg interior_;
  bool has_bounds_ = true;
  std::vector<Window> windows_;
};

class SlotPlaces {
 public:
  /// `origin` is what every offset is added to.
  SlotPlaces(const Type& slot, Reg base, const Regs& origin);

  const Panels panels;

  Reg address(const ir::Coordinates& offset);

 private:
  Reg base_;
  Reg row_;
  Reg column_;
  /// Those that are surely zero in the origin's column.
  std::uint64_t clear_bits_;
  std::map<std::pair<std::int64_t, std::int64_t>, Reg> known_;
};

/// The state space of an access's array, as PTX names it.
inline const char* space_of(const Op& op) { return ir::is_local(op.array()) ? "shared" : "global"; }

Regs origin_of(const Share& share, std::size_t first_digit = 0);

/// The suffix of an `ld` or `st` that moves these words, which hold `bytes` in all.
std::string vector_suffix(const Regs& words, int bytes);

/// `first` is where the tile begins in the slot, or empty.
Regs read_slot(Emitter& e, const Type& slot, Reg base, const Share& share, const Regs& first = {});
void write_slot(Emitter& e, const Type& slot, Reg base, const Share& share, const Regs& values);

}  // namespace tilery::codegen::gpu
