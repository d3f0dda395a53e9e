// Copies by the tensor memory accelerator, and the tensor maps that they need.
#include "codegen/gpu/analysis/tma.hpp"

#include <algorithm>
#include <ranges>

#include "codegen/gpu/analysis/storage.hpp"
#include "codegen/gpu/emit/addresses.hpp"

namespace tilery::codegen::gpu {
namespace {

// The copies of one operation, and the map through which they see its array.
class Transfer {
 public:
  Transfer(const ir::Function& function, const Op& op) : op_(op), array_(op.array()), steps_(op.axes().size(), 1) {
    for (; const Op* every = array_->producer(Opcode::every); array_ = every->array())
      steps_[own_axis(every->axis())] = every->step();
    map.parameter = ir::parameter_of(array_);
    const int contiguous = own_axis(function.facts[map.parameter].unit_axis);
    const bool may_be_paired = op.has(OperandName::paired) && !op.paired()->constant();
    copies = cut_into_copies(op.slot()->type, contiguous, steps_, may_be_paired).value();
    map.swizzle_bytes = op.slot()->type.swizzle.panel_bytes;
    add_axis(static_cast<int>(op.axes()[contiguous]));
    for (const std::int64_t axis : std::views::reverse(op.axes())) add_axis(static_cast<int>(axis));
    for (int axis = array_->type.rank(); axis-- > 0;) add_axis(axis);
  }

  TensorMapPlan map;
  Copies copies;

  [[nodiscard]] std::string suffix() const { return fmt::format("async.bulk.tensor.{}d", map.rank()); }

  [[nodiscard]] std::int64_t offset_of(const ir::Coordinates& corner) const {
    const Panels panels(op_.slot()->type);
    return panels.address(panels.row_of(corner), panels.column_of(corner));
  }

  /// In the map's order, for the box that starts at `corner` of the tile.
  [[nodiscard]] Regs coordinates(Emitter& e, const Regs& corner) const {
    const Op* slice = array_->producer(Opcode::subarray);
    Regs result(map.rank());
    for (std::size_t i = 0; i < map.axes.size(); ++i) {
      const int axis = map.axes[i];
      Reg x = e.scalar(op_.at()[axis]);
      if (const int own = own_axis(axis); own < std::ssize(corner)) x = x + (corner[own] * steps_[own]).resized(64);
      if (slice == nullptr || slice->axis() != axis) {
        result[i] = narrowed(x, e.ranges.of(op_.at()[axis]));
        continue;
      }
      const Reg length = e.array(array_).extents[axis];
      const Reg is_inside = less_unsigned(x, length);
      const Reg first =
          (clamp(e.scalar(slice->lower()), x.like(0), e.array(slice->array()).extents[axis]) + x).resized(32);
      result[i] = select(is_inside, first, first.like(-1));
      if (map.clipped < 0) continue;
      const Reg rows = first.like(map.box[i]);
      const Reg present = select(is_inside, clamp((length - x).resized(32), rows.like(0), rows), rows.like(0));
      result[i] = rows - present;
      result.back() = select(is_inside, first + present, first.like(0));
    }
    return result;
  }

 private:
  /// The tile's rank if it does not run along the array's axis.
  [[nodiscard]] int own_axis(int axis) const {
    return static_cast<int>(std::ranges::find(op_.axes(), axis) - op_.axes().begin());
  }

  void add_axis(int axis) {
    if (axis < 0 || std::ranges::count(map.axes, axis) > 0) return;
    const int own = own_axis(axis);
    const bool is_own = own < std::ssize(steps_);
    const Op* slice = array_->producer(Opcode::subarray);
    if (is_own && copies.box[own] > 1 && slice != nullptr && slice->axis() == axis)
      map.clipped = static_cast<int>(map.axes.size());
    map.axes.push_back(axis);
    map.steps.push_back(is_own ? static_cast<std::uint32_t>(steps_[own]) : 1);
    map.box.push_back(is_own ? static_cast<std::uint32_t>(copies.box[own] * steps_[own]) : 1);
  }

  // A coordinate that does not fit 32 bits becomes negative, which is as far outside.
  static Reg narrowed(Reg x, const ir::Range& start) {
    const Reg narrow = x.resized(32);
    const bool fits = start.least >= INT32_MIN && start.most <= INT32_MAX - 8 * ir::max_tile_elements;
    return fits ? narrow : select(equal(narrow.resized(64, true), x), narrow, narrow.like(INT32_MIN / 2));
  }

  const Op& op_;
  const Value* array_;
  Shape steps_;
};

void load_by_tma(Emitter& e, const Op& op) {
  ThreadCode& code = e.code;
  const SlotRegs slot = e.slot(op.slot());
  const Transfer transfer(e.context.function, op);
  const std::vector<ir::Coordinates>& corners = transfer.copies.corners;
  // The copy at `first`, or else the one at `second`.
  const auto copy = [&](Reg is_first, const ir::Coordinates& first, const ir::Coordinates& second, bool for_both) {
    const auto either = [&](std::int64_t a, std::int64_t b) { return select(is_first, code.i32(a), code.i32(b)); };
    Regs corner(first.size());
    std::ranges::transform(first, second, corner.begin(), either);
    const Regs at = transfer.coordinates(e, corner);
    code.ptx({},
             at.size() == 1 ? "cp.?.shared::cluster.global.mbarrier::complete_tx::bytes? [?], [?, {?}], [?]?;"
                            : "cp.?.shared::cluster.global.mbarrier::complete_tx::bytes? [?], [?, ?], [?]?;",
             {transfer.suffix(), for_both ? ".multicast::cluster" : "",
              slot.address + either(transfer.offset_of(first), transfer.offset_of(second)), e.tensor_map(op), at,
              slot.barrier, for_both ? ", 3" : ""});
  };
  const auto half_for_both = [&] {
    const std::size_t half = corners.size() / 2;
    for (std::size_t i = 0; i < half; ++i)
      copy(equal(code.special("cluster.ctarank", 2), 0), corners[i], corners[half + i], true);
    return Regs{};
  };
  const auto all_for_itself = [&] {
    for (const ir::Coordinates& corner : corners) copy(code.flag(true), corner, corner, false);
    return Regs{};
  };
  by_one_producer(e, [&] { code.branch(e.scalar(op.paired()), half_for_both, all_for_itself); });
}

// The offsets of the registers that begin a warp's parts of a tile.
std::vector<ir::Coordinates> corners_of_parts(const Share& whole, const Shape& part) {
  std::vector<ir::Coordinates> corners;
  for (int reg = 0; reg < whole.count(); ++reg) {
    const ir::Coordinates offset = whole.registers.offset(reg);
    if (std::ranges::equal(offset, part, [](std::int64_t x, std::int64_t extent) { return x % extent == 0; }))
      corners.push_back(offset);
  }
  return corners;
}

// Warps store independently, so no barrier of the block's is involved. Groups of stores belong to the thread that
// commits them, and the elected lane is always the same one.
void send_in_parts(Emitter& e, const Op& op) {
  ThreadCode& code = e.code;
  const Type& slot = op.slot()->type;
  const Share whole(op.value()->type, e.warp * warp_size);
  const Layout lanes{{whole.layout.digits.begin(), whole.layout.digits.begin() + lane_digits}};
  const Share part(Type{slot.element, slot.shape}.with(lanes), e.lane);
  const Transfer transfer(e.context.function, op);
  const bool adds = op.code == Opcode::tma_add;
  const std::vector<ir::Coordinates> corners = corners_of_parts(whole, slot.shape);
  for (std::size_t i = 0; i < corners.size(); ++i) {
    Regs values;
    for (int reg = 0; reg < part.count(); ++reg) {
      ir::Coordinates offset = part.registers.offset(reg);
      std::ranges::transform(offset, corners[i], offset.begin(), std::plus{});
      values.push_back(e[op.value()][whole.registers.holding(offset)]);
    }
    // Every operation ends in the warp's second slot. A store also waits for earlier ones to land, since it may go to
    // the same place.
    const auto turn = static_cast<std::int64_t>((i + corners.size()) % 2);
    code.ptx({}, "cp.async.bulk.wait_group?;\n\tbar.warp.sync -1;",
             {i > 0 || (adds && turn == 0) ? ".read 1"
              : adds                       ? ".read 0"
                                           : " 0"});
    const Reg staging =
        e.slot(op.slot()).address + (e.warp * 2 + turn) * Panels(storage_of(op.slot())->result()->type).bytes;
    write_slot(e, slot, staging, part, values);
    code.ptx({}, "fence.proxy.async.shared::cta;\n\tbar.warp.sync -1;");
    const Reg is_elected = elect_one(code);
    for (const ir::Coordinates& copy : transfer.copies.corners) {
      Regs corner = origin_of(whole, lane_digits);
      for (std::size_t axis = 0; axis < corner.size(); ++axis)
        corner[axis] = corner[axis] + (corners[i][axis] + copy[axis]);
      const Regs at = transfer.coordinates(e, corner);
      Reg sends = is_elected;
      for (const Reg coordinate : at) sends = sends & !less(coordinate, 0);
      code.ptx({.guard = sends}, "cp.??.global.shared::cta?.bulk_group [?, ?], [?];",
               {adds ? "reduce." : "", transfer.suffix(), adds ? ".add" : "", e.tensor_map(op), at,
                staging + transfer.offset_of(copy)});
    }
    code.ptx({}, "cp.async.bulk.commit_group;");
  }
}

// TMA flushes subnormal `float`s as the atomics do, so a warp with a tiny addend leaves its share to those.
void add_by_tma(Emitter& e, const Op& op) {
  Reg is_tiny = e.code.flag(false);
  if (op.value()->type.element == ElementType::f32 && !e.context.function.hints.fast_math) {
    for (const Reg x : e[op.value()]) is_tiny = is_tiny | may_lose_subnormal(e, x);
    is_tiny = e.code.ptx({.results = {is_tiny}}, "vote.sync.any.pred #, ?, -1;", {is_tiny})[0];
  }
  const auto by = [&](auto emit) {
    return [&, emit] {
      emit(e, op);
      return Regs{};
    };
  };
  e.code.branch(is_tiny, by(emit_atomic), by(send_in_parts));
}

}  // namespace

TensorMapPlan plan_tensor_map(const ir::Function& function, const Op& op) { return Transfer(function, op).map; }

void emit_tma(Emitter& e, const Op& op) {
  if (op.code == Opcode::tma_load) load_by_tma(e, op);
  if (op.code == Opcode::tma_store) send_in_parts(e, op);
  if (op.code == Opcode::tma_add) add_by_tma(e, op);
}

}  // namespace tilery::codegen::gpu
