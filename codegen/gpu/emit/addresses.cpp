#include "codegen/gpu/emit/addresses.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace tilery::codegen::gpu {

ArrayPlaces::ArrayPlaces(Emitter& e, const Op& op, const Share& share)
    : access(analyse_access(e.context.function, e.ranges, op)),
      e_(e),
      op_(op),
      share_(share),
      array_(e.array(op.array())),
      is_local_(ir::is_local(op.array())),
      is_small_(is_local_ || e.context.function.launch_facts.small),
      inside_(e.code.flag(true)),
      uncut_(inside_),
      interior_(inside_) {
  if (!is_tiled(op)) {
    // If LLVM saw how a part's address was made, it would add the part's start to each element's place, in 64 bits.
    if (!is_local_ && op.array()->producer(Opcode::subarray) != nullptr)
      array_.address = e.code.ptx({.results = {array_.address}, .pure = true}, "mov.b64 #, ?;", {array_.address})[0];
    return;
  }
  windows_.resize(share.type.shape.size(), {std::nullopt, e.code.i32(1)});
  for (int axis = 0; axis < std::ssize(op.at()); ++axis) {
    Reg start = e.scalar(op.at()[axis]);
    const Reg extent = array_.extents[axis];
    array_.address = array_.address + start * array_.byte_stride(axis);
    const auto own = static_cast<int>(std::ranges::find(op.axes(), axis) - op.axes().begin());
    if (own == share.type.rank() || share.type.shape[own] == 1) {
      if (!is_surely_inside(axis)) inside_ = inside_ & less_unsigned(start, extent);
      continue;
    }
    // The 64-bit work is done once, for the tile. What is left for each element fits 32 bits.
    const Reg length = start.like(share.type.shape[own]);
    const Reg origin = share.origin(own);
    const ir::Range range = e.ranges.of(op.at()[axis]);
    const auto clamped = [&](Reg x, Reg most) { return clamp(x, x.like(0), most.resized(x.bits())).resized(32); };
    if (range.least < 0) {
      start = clamp(start, start.like(0) - length, extent);
      const Reg begin = clamped(start.like(0) - start, length);
      windows_[own].begin = begin - origin;
      interior_ = interior_ & equal(begin, 0);
    }
    const bool is_narrow = e.context.function.launch_facts.small && range.least >= 0 && range.fits(ElementType::i32);
    const Reg end = clamped(is_narrow ? extent.resized(32) - start.resized(32) : extent - start, length);
    windows_[own].end = end - origin;
    interior_ = interior_ & equal(end, share.type.shape[own]);
    if (own == access.axis) uncut_ = equal(end % width(), 0);
    array_.address = array_.address + origin.resized(64) * array_.byte_stride(axis);
  }
}

// Only a block's own array has extents that are known.
bool ArrayPlaces::is_surely_inside(std::size_t axis) const {
  const ir::Range range = e_.ranges.of(op_.at()[axis]);
  return range.least >= 0 && range.most < array_.extents[axis].known().value_or(0);
}

int ArrayPlaces::width() const { return vector_width(access, share_.registers); }

Reg ArrayPlaces::address(int reg) const {
  const int address_bits = is_local_ ? 32 : 64;
  Reg address = array_.address.resized(address_bits);
  if (!is_tiled(op_) && is_local_) {
    // The inner axes come first, since elements often share their coordinates along those.
    for (std::size_t axis = op_.at().size(); axis-- > 0;)
      address = address + e_[op_.at()[axis]][reg].resized(32) * array_.byte_stride(axis).resized(32);
    return address;
  }
  if (!is_tiled(op_)) {
    // The address matters only for an element that is in the array.
    const int bits = is_small_ ? 32 : 64;
    Reg distance = e_.code.integer(bits, 0);
    for (std::size_t axis = 0; axis < op_.at().size(); ++axis)
      distance = distance + e_[op_.at()[axis]][reg].resized(bits) * array_.strides[axis].resized(bits);
    return address + distance.resized(64, true) * array_.element_bytes;
  }
  const ir::Coordinates offset = share_.registers.offset(reg);
  for (std::size_t own = 0; own < offset.size(); ++own) {
    if (offset[own] != 0) address = address + array_.byte_stride(op_.axes()[own]).resized(address_bits) * offset[own];
  }
  return address;
}

Reg ArrayPlaces::is_live(int reg) const {
  const ir::Coordinates offset = share_.registers.offset(reg);
  if (!is_tiled(op_)) {
    Reg live = share_.holds(offset) & e_[op_.mask()][reg];
    for (std::size_t axis = 0; axis < op_.at().size(); ++axis) {
      if (is_surely_inside(axis)) continue;
      const Value* coordinate = op_.at()[axis];
      const bool is_narrow = is_small_ && e_.ranges.of(coordinate).fits(ElementType::i32);
      const int bits = is_narrow ? 32 : 64;
      live = live & less_unsigned(e_[coordinate][reg].resized(bits), array_.extents[axis].resized(bits));
    }
    return live;
  }
  if (!has_bounds_) return share_.holds(offset);
  Reg live = inside_;
  for (std::size_t own = 0; own < offset.size(); ++own) {
    const Window& window = windows_[own];
    live = live & less(e_.code.i32(offset[own]), window.end);
    if (window.begin) live = live & less(*window.begin, offset[own] + 1);
  }
  return live;
}

Reg ArrayPlaces::remaining(int reg) const {
  return windows_[access.axis].end + -share_.registers.offset(reg)[access.axis];
}

Reg ArrayPlaces::is_uncut() const { return access.whole ? e_.code.flag(true) : uncut_; }

// Bounds along one axis cost a comparison for each access. Along several, they also outnumber the predicate registers.
Reg ArrayPlaces::is_interior() const {
  constexpr int least_accesses = 8;
  int bounded_axes = 0;
  for (int axis = 0; axis < std::ssize(windows_); ++axis) bounded_axes += share_.type.shape[axis] > 1 ? 1 : 0;
  return bounded_axes > 1 && share_.count() / width() >= least_accesses ? interior_ & inside_ : e_.code.flag(false);
}

ArrayPlaces ArrayPlaces::without_bounds() const {
  ArrayPlaces places = *this;
  places.has_bounds_ = false;
  return places;
}

SlotPlaces::SlotPlaces(const Type& slot, Reg base, const Regs& origin)
    : panels(slot),
      base_(base),
      row_(base.like(0)),
      column_(origin.empty() ? row_ : origin[panels.axis]),
      clear_bits_(column_.zero_bits()) {
  for (std::size_t axis = 0; axis < origin.size(); ++axis) row_ = row_ + origin[axis] * panels.pitches[axis];
}

// Whole periods of the pattern only add a constant, so few addresses need a register. So does a step within 16 bytes,
// if adding it to the origin carries nothing.
Reg SlotPlaces::address(const ir::Coordinates& offset) {
  const std::int64_t row = panels.row_of(offset);
  const std::int64_t column = panels.column_of(offset);
  const std::int64_t low_row = row % panels.row_period();
  std::int64_t low_column = column % panels.column_period();
  if (const std::int64_t step = low_column % (16 / panels.element_bytes); (step & ~clear_bits_) == 0)
    low_column -= step;
  Reg& low = known_[{low_row, low_column}];
  if (low.value == nullptr) low = base_ + panels.address(row_ + low_row, column_ + low_column);
  return low + panels.address(row - low_row, column - low_column);
}

Regs origin_of(const Share& share, std::size_t first_digit) {
  Regs origin;
  for (int axis = 0; axis < share.type.rank(); ++axis) origin.push_back(share.origin(axis, first_digit));
  return origin;
}

std::string vector_suffix(const Regs& words, int bytes) {
  if (words.size() == 1) return bytes == 1 ? ".u8" : fmt::format(".b{}", 8 * bytes);
  return fmt::format(".v{}.b{}", words.size(), words[0].bits());
}

}  // namespace tilery::codegen::gpu
