#include "codegen/gpu/emit/emitter.hpp"

#include <algorithm>

namespace tilery::codegen::gpu {

Share::Share(const Type& type, Reg thread)
    : type(type), layout(type.layout.value_or(Layout{})), registers(type.shape, layout), thread_(thread) {}

Reg Share::origin(int axis, std::size_t first_digit) const {
  const auto [known, is_new] = origins_.try_emplace({axis, first_digit}, thread_.like(0));
  for (std::size_t i = first_digit; is_new && i < layout.digits.size(); ++i) {
    if (layout.digits[i].axis != axis) continue;
    // Digits that continue one another are a single field of the thread's number.
    const std::size_t first = i;
    while (i + 1 < layout.digits.size() && layout.digits[i + 1].axis == axis &&
           layout.digits[i + 1].stride == layout.digits[i].reach())
      ++i;
    known->second = known->second + thread_ / layout.place(first) % (layout.place(i + 1) / layout.place(first)) *
                                        layout.digits[first].stride;
  }
  return known->second;
}

Reg Share::holds(int axis, std::int64_t offset) const {
  return registers.may_pad(axis, offset) ? less(origin(axis), type.shape[axis] - offset) : thread_.code->flag(true);
}

Reg Share::holds(const ir::Coordinates& offset) const {
  Reg all = thread_.code->flag(true);
  for (int axis = 0; axis < type.rank(); ++axis) all = all & holds(axis, offset[axis]);
  return all;
}

Reg Share::is_owner() const {
  if (!type.layout) return equal(thread_, 0);
  Reg first = thread_.code->flag(true);
  for (std::size_t i = 0; i < layout.digits.size(); ++i) {
    if (layout.digits[i].replicates()) first = first & equal(digit(i), 0);
  }
  return first;
}

std::vector<std::vector<int>> Share::runs(int axis, int width) const {
  int pitch = 1;
  for (int inner = type.rank() - 1; axis >= 0 && inner > axis; --inner)
    pitch *= static_cast<int>(registers.offsets(inner).size());
  std::vector<std::vector<int>> result;
  for (int reg = 0; reg < count(); ++reg) {
    if (reg / pitch % width != 0) continue;
    std::vector<int>& run = result.emplace_back();
    for (int i = 0; i < width; ++i) run.push_back(reg + i * pitch);
  }
  return result;
}

int Share::packed_axis() const {
  int axis = type.rank() - 1;
  while (axis >= 0 && registers.run(axis) < 2) --axis;
  return axis;
}

namespace {

// The registers in the order in which they are packed, or none if they are not.
std::vector<int> packing_order(const Share& share) {
  std::vector<int> order;
  if (ir::bits_of(share.type.element) < 8 || size_of(share.type.element) >= 4) return order;
  const int axis = share.packed_axis();
  for (const std::vector<int>& run : share.runs(axis, axis < 0 ? 1 : std::min(share.registers.run(axis), 4)))
    order.insert(order.end(), run.begin(), run.end());
  return order;
}

}  // namespace

Regs picked(const Regs& regs, const std::vector<int>& which) {
  Regs result;
  for (const int i : which) result.push_back(regs[i]);
  return result;
}

Emitter::Emitter(const Context& context, ThreadCode& code, LaunchPlan& plan,
                 std::unordered_map<const Op*, int> tensor_maps)
    : context(context),
      code(code),
      plan(plan),
      arithmetic(code, context),
      ranges(context.function),
      uses(context.function),
      team(context.schedule()),
      values_(context.function.value_count()),
      tensor_maps_(std::move(tensor_maps)) {}

ArrayRegs Emitter::array(const Value* value) {
  const Regs& regs = (*this)[value];
  const auto strides = regs.end() - value->type.rank();
  return {regs[0], {regs.begin() + 1, strides}, {strides, regs.end()}, size_of(value->type.element)};
}

void Emitter::set(const Value* value, const ArrayRegs& array) {
  Regs& regs = (*this)[value] = {array.address};
  regs.insert(regs.end(), array.extents.begin(), array.extents.end());
  regs.insert(regs.end(), array.strides.begin(), array.strides.end());
}

Regs Emitter::words_of(const Value* value) {
  const std::vector<int> order = value->type.is_tile() ? packing_order(share(value)) : std::vector<int>{};
  return order.empty() ? (*this)[value] : code.pack(picked((*this)[value], order));
}

void Emitter::take_words(const Value* value, std::span<const Reg>& words) {
  const auto take = [&](std::size_t count) {
    const std::span<const Reg> taken = std::exchange(words, words.subspan(count)).first(count);
    return Regs(taken.begin(), taken.end());
  };
  if (!value->type.is_tile()) {
    const Regs slot = take(3);
    return set(value, SlotRegs{slot[0], slot[1], slot[2]});
  }
  const Share own = share(value);
  const std::vector<int> order = packing_order(own);
  Regs& regs = (*this)[value] = order.empty() ? take(own.count()) : Regs(order.size());
  if (order.empty()) return;
  const ElementType element = value->type.element;
  const Regs elements =
      code.unpack(take(ir::ceil_div(std::ssize(order) * size_of(element), 4)), arithmetic.zero(element), order.size());
  for (std::size_t i = 0; i < order.size(); ++i) regs[order[i]] = elements[i];
}

const Regs& Emitter::position_in(const Value* ring) {
  Regs& position = positions_[ring];
  if (position.empty()) position = {code.variable(), code.variable()};
  return position;
}

Reg Emitter::shuffle(Reg x, const char* mode, Reg operand) {
  const Reg bits = x.as_integer();
  if (x.bits() == 64) {
    const Reg half = bits.like(32);
    const Reg low = shuffle(bits.resized(32), mode, operand).resized(64);
    return (low | shuffle((bits >> half).resized(32), mode, operand).resized(64) << half).as(x);
  }
  return code.ptx({.results = {code.i32(0)}}, "shfl.sync.?.b32 #, ?, ?, 31, -1;", {mode, bits.resized(32), operand})[0]
      .resized(x.bits())
      .as(x);
}

void Emitter::rejoin_lanes() {
  if (!is_in_element) code.ptx({}, "bar.warp.sync -1;");
}

void Emitter::run(const Region& region) {
  for (std::span<Op* const> rest = region.ops; !rest.empty();) rest = rest.subspan(emit_chain(*this, rest));
}

void Emitter::run(const Op& op) {
  code.locate(op.location.file, op.location.line);
  if (op.is(trait::elementwise)) return emit_elementwise(*this, op);
  if (needs_atomics(op)) return emit_atomic(*this, op);
  switch (op.code) {
    case Opcode::constant:
    case Opcode::iota: return emit_elementwise(*this, op);
    case Opcode::block:
    case Opcode::blocks:
    case Opcode::worker:
    case Opcode::workers:
    case Opcode::launch_seed:
    case Opcode::for_:
    case Opcode::while_:
    case Opcode::if_:
    case Opcode::break_if:
    case Opcode::exit_if: return emit_control(*this, op);
    case Opcode::is_early:
    case Opcode::warm: return emit_early_start(*this, op);
    case Opcode::per_element: return emit_per_element(*this, op);
    case Opcode::local: return emit_local(*this, op);
    case Opcode::print:
    case Opcode::check: return emit_debug(*this, op);
    case Opcode::reshape:
    case Opcode::broadcast:
    case Opcode::permute:
    case Opcode::repeat:
    case Opcode::slice:
    case Opcode::concat:
    case Opcode::exchange:
    case Opcode::convert: return emit_move(*this, op);
    case Opcode::reduce_in_warp:
    case Opcode::scan_in_warp: return emit_combining(*this, op);
    case Opcode::extent:
    case Opcode::subarray:
    case Opcode::load:
    case Opcode::store:
    case Opcode::gather:
    case Opcode::scatter:
    case Opcode::copy:
    case Opcode::copy_gathered:
    case Opcode::commit_copies:
    case Opcode::await_copies: return emit_global(*this, op);
    case Opcode::mma_sync:
    case Opcode::wgmma:
    case Opcode::await:
    case Opcode::pin: return emit_product(*this, op);
    case Opcode::roles:
    case Opcode::ring:
    case Opcode::acquire:
    case Opcode::publish:
    case Opcode::drain:
    case Opcode::consume:
    case Opcode::release:
    case Opcode::no_slot: return emit_ring(*this, op);
    case Opcode::every:
    case Opcode::tma_load:
    case Opcode::tma_add:
    case Opcode::tma_store: return emit_tma(*this, op);
    default: return emit_shared(*this, op);
  }
}

}  // namespace tilery::codegen::gpu
