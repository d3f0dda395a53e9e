// Elements that leave their warp go through shared memory. Those that stay are left for emission, which shuffles them.
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <map>
#include <numeric>
#include <unordered_set>
#include <utility>

#include "codegen/gpu/analysis/route.hpp"
#include "codegen/gpu/analysis/storage.hpp"
#include "codegen/gpu/analysis/swizzle.hpp"
#include "codegen/gpu/analysis/views.hpp"
#include "codegen/gpu/layout/propagate.hpp"
#include "codegen/gpu/passes.hpp"
#include "ir/analysis/effects.hpp"
#include "ir/analysis/uses.hpp"
#include "ir/transforms/passes.hpp"

namespace tilery::codegen::gpu {
namespace {

// A larger tile changes layout a part at a time, so that it fits beside others in the 99 KiB of the smallest target.
constexpr std::int64_t most_transit_bytes = 64 << 10;
// Enough for 256 floats.
constexpr std::int64_t most_table_bytes = 1024;

struct Split {
  int axis;
  std::int64_t first_extent;
};

// Where to cut a tile that is too large to change layout at once, if both layouts repeat along some axis.
std::optional<Split> transit_split(const Type& from, const Type& to) {
  const auto period = [](const Type& type, int axis) { return type.layout.value_or(Layout{}).period(axis); };
  for (int axis = 0; axis < to.rank() && to.bytes() > most_transit_bytes; ++axis) {
    const std::int64_t unit = std::lcm(period(from, axis), period(to, axis));
    if (const std::int64_t half = to.shape[axis] / unit / 2 * unit) return Split{axis, half};
  }
  return std::nullopt;
}

std::int64_t largest_transit_bytes(Type from, Type to) {
  while (const std::optional<Split> split = transit_split(from, to))
    from.shape[split->axis] = to.shape[split->axis] -= split->first_extent;
  return from.bytes();
}

// Routing a long kernel's large tiles takes seconds, so one that is bound to fail is stopped first.
void refuse_hopeless_moves(const Context& context) {
  ir::walk(context.function.body, [&](const Op& op) {
    constexpr std::array moves = {Opcode::convert, Opcode::slice, Opcode::exchange, Opcode::concat};
    if (std::ranges::count(moves, op.code) == 0) return;
    for (const Value* x : op.operands) {
      const std::int64_t bytes =
          op.code == Opcode::convert ? largest_transit_bytes(x->type, op.result()->type) : x->type.bytes();
      if (bytes > context.target.shared_bytes && !x->constant() && Router::surely_leaves_its_warp(op))
        throw OutOfSharedMemory{bytes};
    }
  });
}

// A tile that changes most of its lanes, or that every lane wants the whole of, takes fewer loads than shuffles.
bool shuffles_much(const Op& convert, const Route& route) {
  std::int64_t shuffles = 0;
  for (const std::vector<Shuffle>& each : route)
    shuffles += std::ranges::count_if(each, [](const Shuffle& shuffle) { return shuffle.xor_mask() != 0; });
  const Type& from = convert.input()->type;
  return shuffles >= 16 && 2 * shuffles >= 3L * ir::Registers(from.shape, from.layout.value_or(Layout{})).count();
}

class MoveLowering {
 public:
  explicit MoveLowering(Context& context) : context_(context), b_(context.function), uses_(context.function) {
    for (const Op* op : context.function.body.ops) homes_[op] = &context.function.body;
    ir::walk(context.function.body, [&](Op& op) {
      multiplies_ = multiplies_ || op.is(trait::tensor_core);
      if (op.code == Opcode::per_element) ir::walk(op.body(), [&](const Op& inner) { diverging_.insert(&inner); });
      if (op.is_loop()) ir::walk(op.body(), [&](const Op& inner) { repeated_.insert(&inner); });
      for (Region& region : op.regions) {
        for (const Op* inner : region.ops) homes_[inner] = &region;
      }
    });
  }

  void run() {
    b_.run([&](Op& op) {
      current_ = &op;
      if (Value* lowered = lower(op)) b_.replace({lowered});
    });
    std::vector<Op*>& ops = context_.function.body.ops;
    ops.insert(ops.begin(), mailboxes_.ops.begin(), mailboxes_.ops.end());
  }

 private:
  Value* lower(Op& op) {
    if (diverging_.contains(&op)) return nullptr;
    if (op.is(trait::atomic) || (op.code == Opcode::per_element && ir::has_effects(op))) {
      share_results(op);
      return nullptr;
    }
    switch (op.code) {
      case Opcode::reshape: return reshape(op);
      case Opcode::take: return take(op.input(), op.indices(), op.axis());
      case Opcode::convert: {
        const std::optional<Route>& route = router_.route(op);
        // Beside the tensor cores, shared memory is busy and a barrier stalls them.
        return route && (multiplies_ || !shuffles_much(op, *route)) ? nullptr : convert(op.input(), op.result()->type);
      }
      case Opcode::slice:
      case Opcode::exchange:
      case Opcode::concat: return router_.route(op) ? nullptr : by_positions(op);
      default: return nullptr;
    }
  }

  Value* put(Value* x, const Type& slot) {
    if (x->type.bytes() > 4L * context_.schedule().threads()) {
      context_.remark(*current_, fmt::format("{} goes through shared memory", ir::to_string(x->type)));
    }
    // `st.async` moves whole words, and a mailbox is filled once and never reused, so it must be small.
    if (context_.schedule().cluster > 1 && size_of(slot.element) >= 4 && slot.bytes() <= 4096 &&
        !repeated_.contains(current_)) {
      Value* mailbox = b_.inside(mailboxes_).value(Opcode::mailbox, slot, {}, {1, 0});
      b_.op(Opcode::send, {}, {mailbox, x});
      b_.op(Opcode::receive, {}, {mailbox});
      return mailbox;
    }
    Value* buffer = new_buffer(b_, slot);
    b_.op(Opcode::put, {}, {buffer, x});
    return buffer;
  }

  // Only one of an element's holders performs an atomic, and only that one puts.
  void share_results(Op& op) {
    b_.append(op);
    Values results = op.results;
    for (Value*& x : results) {
      const Type& type = x->type;
      const bool replicated = !type.layout || std::ranges::any_of(type.layout->digits, &ir::Digit::replicates);
      if (replicated && !uses_.of(x).empty()) x = b_.value(Opcode::get, type, {put(x, plain_slot(type))});
    }
    b_.replace(results);
  }

  Value* reshape(const Op& op) {
    Value* x = op.input();
    const Type& type = op.result()->type;
    if (type.size() == 1 || result_layout(op, x->type.layout.value_or(Layout{})) == type.layout) return nullptr;
    Value* buffer = put(x, plain_slot(x->type));
    return b_.value(Opcode::get, type,
                    {b_.value(Opcode::slot, plain_slot(type), {buffer, b_.constant({ElementType::i32}, 0)})});
  }

  // A small tile is put in shared memory once, in the region that makes it, however often it is looked up.
  [[nodiscard]] bool is_table(const Value* x) const {
    return x->type.bytes() <= most_table_bytes && context_.schedule().cluster == 1 && homes_.contains(x->owner);
  }

  Value* table_of(Value* x) {
    Value*& table = tables_[x];
    if (table != nullptr) return table;
    Builder b = b_.inside(x->is_argument ? x->owner->body() : *homes_.at(x->owner));
    table = new_buffer(b, plain_slot(x->type));
    b.op(Opcode::put, {}, {table, x});
    return table;
  }

  // Slices and takes in one region share a copy, unless it is too large to keep between them.
  Value* copy_of(Value* x) {
    if (x->type.bytes() > room_for_slices(context_.target) / 2 || context_.schedule().cluster > 1)
      return put(x, plain_slot(x->type));
    Value*& copy = copies_[{&b_.region(), x}];
    return copy != nullptr ? copy : copy = put(x, plain_slot(x->type));
  }

  Value* take(Value* x, Value* positions, int axis) {
    const Type type = positions->type.with(x->type.element);
    if (const auto number = x->constant()) return b_.constant(type, *number);
    return b_.value(Opcode::pick, type, {is_table(x) ? table_of(x) : copy_of(x), positions}, {axis});
  }

  Value* convert(Value* x, const Type& type) {
    if (const std::optional<Split> split = transit_split(x->type, type)) {
      const int axis = split->axis;
      const std::int64_t half = split->first_extent;
      const auto part = [&](std::int64_t begin, std::int64_t extent) {
        Type from = x->type;
        Type to = type;
        from.shape[axis] = to.shape[axis] = extent;
        return convert(b_.value(Opcode::slice, from, {x}, {axis, begin, 1}), to);
      };
      return b_.value(Opcode::concat, type, {part(0, half), part(half, type.shape[axis] - half)}, {axis});
    }
    const Type slot = transit_slot(x->type, type, context_.target);
    if (Value* lined = convert_as_lines(x, type, transit_cycles(x->type, slot, type, context_.target))) return lined;
    return b_.value(Opcode::get, type, {put(x, slot)});
  }

  // A swizzle needs rows of the right length, so a tile may do better when seen as lines of 128 bytes. Else null.
  Value* convert_as_lines(Value* x, const Type& type, std::int64_t cycles_to_beat) {
    if (type.bytes() % 1024 != 0 || context_.schedule().cluster > 1) return nullptr;
    const Type lines{type.element, {type.bytes() / 128, 128 / size_of(type.element)}};
    const auto before = x->type.layout.value().reshaped(type.shape, lines.shape);
    const auto after = type.layout.value().reshaped(type.shape, lines.shape);
    if (!before || !after) return nullptr;
    const Type from = lines.with(*before);
    const Type to = lines.with(*after);
    const Type slot = transit_slot(from, to, context_.target);
    if (transit_cycles(from, slot, to, context_.target) >= cycles_to_beat) return nullptr;
    return b_.value(Opcode::reshape, type,
                    {b_.value(Opcode::get, to, {put(b_.value(Opcode::reshape, from, {x}), slot)})});
  }

  // Parts that each fill a stretch of one buffer are put there, and read as a whole. Null for others.
  Value* side_by_side(const Op& concat) {
    const Type& type = concat.result()->type;
    const auto is_aligned = [](const Value* part) { return part->type.bytes() % 16 == 0; };
    const bool is_outermost = ir::element_count({type.shape.begin(), type.shape.begin() + concat.axis()}) == 1;
    if (!is_outermost || concat.inputs().size() < 3 || type.bytes() > most_transit_bytes ||
        !std::ranges::all_of(concat.inputs(), is_aligned))
      return nullptr;
    context_.remark(concat, fmt::format("{} goes through shared memory", ir::to_string(type)));
    Value* buffer = new_buffer(b_, plain_slot(type));
    std::int64_t offset = 0;
    for (Value* part : concat.inputs())
      b_.op(Opcode::put, {},
            {View{plain_slot(part->type), std::exchange(offset, offset + part->type.bytes())}.of(b_, buffer), part});
    return b_.value(Opcode::get, type, {buffer});
  }

  Value* by_positions(const Op& op) {
    const int axis = op.axis();
    Value* own = b_.value(Opcode::iota, op.result()->type.with(ElementType::i32), {}, {axis});
    const auto from = [&](Value* x, Value* positions) {
      return take(x, b_.apply(Opcode::minimum, b_.apply(Opcode::maximum, positions, 0), x->type.shape[axis] - 1), axis);
    };
    if (op.code == Opcode::exchange) return from(op.input(), b_.apply(Opcode::xor_, own, op.xor_mask()));
    if (op.code == Opcode::slice) {
      return take(op.input(), b_.apply(Opcode::add, b_.apply(Opcode::mul, own, op.step()), op.start()), axis);
    }
    if (Value* whole = side_by_side(op)) return whole;
    Value* joined = nullptr;
    std::int64_t begin = 0;
    for (Value* part : op.inputs()) {
      Value* taken = from(part, b_.apply(Opcode::sub, own, begin));
      joined = joined == nullptr ? taken : b_.apply(Opcode::where, {b_.apply(Opcode::lt, own, begin), joined, taken});
      begin += part->type.shape[axis];
    }
    return joined;
  }

  Context& context_;
  ir::Rewriter b_;
  ir::Uses uses_;
  Router router_;
  bool multiplies_ = false;
  std::unordered_set<const Op*> repeated_;
  /// What is inside a `per_element`, where each thread has scalars of its own.
  std::unordered_set<const Op*> diverging_;
  std::unordered_map<const Op*, Region*> homes_;
  std::unordered_map<const Value*, Value*> tables_;
  std::map<std::pair<const Region*, const Value*>, Value*> copies_;
  Region mailboxes_;
  const Op* current_ = nullptr;
};

}  // namespace

void lower_moves(Context& context) {
  refuse_hopeless_moves(context);
  MoveLowering(context).run();
  ir::remove_dead(context.function);
}

}  // namespace tilery::codegen::gpu
