// Replaces operations by constants or by simpler ones, with what `Ranges` knows of their operands.
#include <algorithm>

#include "ir/analysis/effects.hpp"
#include "ir/analysis/ranges.hpp"
#include "ir/analysis/uses.hpp"
#include "ir/core/builder.hpp"
#include "ir/transforms/passes.hpp"

namespace tilery::ir {
namespace {

// For a reshape that only adds and drops extents of 1: each axis of `to` as an axis of `from`, or -1.
std::optional<Attributes> surviving_axes(const Shape& from, const Shape& to) {
  Attributes axes;
  std::size_t next = 0;
  for (const std::int64_t extent : to) {
    while (extent != 1 && from[next] == 1) ++next;
    if (extent != 1 && from[next] != extent) return std::nullopt;
    axes.push_back(extent == 1 ? -1 : static_cast<std::int64_t>(next++));
  }
  return axes;
}

// Each axis of the result as an axis of the operand, if the operation does no more than relabel them.
std::optional<Attributes> relabelling(const Op& op) {
  if (op.code == Opcode::permute) return op.permutation();
  if (op.code == Opcode::reshape) return surviving_axes(op.input()->type.shape, op.result()->type.shape);
  return std::nullopt;
}

class Folder {
 public:
  explicit Folder(Function& function) : b_(function), ranges_(function), uses_(function) {}

  void run() {
    b_.run([&](Op& op) {
      if (op.is(trait::control) || op.is(trait::effect)) {
        statement(op);
      } else if (op.results.size() == 1 && op.code != Opcode::constant) {
        if (Value* simpler = expression(op)) b_.replace({simpler});
      }
    });
  }

 private:
  bool equals(const Value* value, Wide number) {
    const Range range = ranges_.of(value);
    return range.is_exact() && range.least == number;
  }

  Value* expression(Op& op) {
    const Type& type = op.result()->type;
    if (const Range range = ranges_.of(op.result()); range.is_exact()) {
      return b_.constant(type, Number::integer(type.element, range.least));
    }
    switch (op.code) {
      case Opcode::cast: return conversion(op);
      case Opcode::where:
        if (op.if_true() == op.if_false() || equals(op.condition(), 1)) return op.if_true();
        return equals(op.condition(), 0) ? op.if_false() : nullptr;
      case Opcode::reshape:
      case Opcode::broadcast:
      case Opcode::permute:
      case Opcode::slice: return movement(op);
      case Opcode::take: return lookup(op);
      case Opcode::reduce:
      case Opcode::scan: return op.inputs()[0]->type.shape[op.axis()] == 1 ? op.inputs()[0] : nullptr;
      default: break;
    }
    if (!op.is(trait::elementwise) || !op.has(OperandName::rhs)) return nullptr;
    if (op.is(trait::commutes) && op.lhs()->constant()) std::swap(op.lhs(), op.rhs());
    return is_float(op.lhs()->type.element) ? nullptr : integer_identity(op);
  }

  Value* conversion(Op& op) {
    Value*& x = op.input();
    const Type& type = op.result()->type;
    if (const auto number = x->constant()) return b_.constant(type, *number);
    // An integer conversion that loses nothing need not come before another.
    if (const Op* first = x->producer(Opcode::cast); first != nullptr && is_integer(x->type.element)) {
      Value* source = first->input();
      if (!is_float(source->type.element) && ranges_.of(source).fits(x->type.element)) x = source;
    }
    // A float comes back unchanged from a wider one.
    if (const Op* first = x->producer(Opcode::cast); first != nullptr && first->input()->type == type) {
      const ElementType by = x->type.element;
      if (is_float(type.element) && bits_of(type.element) >= 16 && is_float(by) &&
          bits_of(by) > bits_of(type.element) && type.element != ElementType::tf32)
        return first->input();
    }
    return x->type == type ? x : nullptr;
  }

  Value* integer_identity(const Op& op) {
    Value* a = op.lhs();
    Value* b = op.rhs();
    const Range x = ranges_.of(a);
    const Range y = ranges_.of(b);
    const auto a_if = [&](bool holds) { return holds ? a : nullptr; };
    switch (op.code) {
      case Opcode::add:
      case Opcode::sub:
      case Opcode::xor_:
      case Opcode::shl:
      case Opcode::shr: return a_if(equals(b, 0));
      case Opcode::or_: return a_if(equals(b, 0) || a == b);
      case Opcode::and_: return a_if(equals(b, is_signed(a->type.element) ? -1 : highest(a->type.element)) || a == b);
      case Opcode::mul:
      case Opcode::div:
      case Opcode::cdiv: return a_if(equals(b, 1));
      case Opcode::floor_div: return x.least >= 0 && y.least > 0 ? b_.apply(Opcode::div, {a, b}) : nullptr;
      case Opcode::floor_mod: return x.least >= 0 && y.least > 0 ? b_.apply(Opcode::rem, {a, b}) : nullptr;
      case Opcode::rem: return a_if(x.least >= 0 && x.most < y.least);
      case Opcode::minimum: return y.most <= x.least ? b : a_if(x.most <= y.least || a == b);
      case Opcode::maximum: return y.least >= x.most ? b : a_if(x.least >= y.most || a == b);
      default: return nullptr;
    }
  }

  Value* movement(Op& op) {
    Value*& x = op.input();
    const Type& type = op.result()->type;
    if (const auto number = x->constant()) return b_.constant(type, *number);
    if (type.layout || x->type.layout) return nullptr;
    if (const Op* splat = x->producer(Opcode::broadcast); splat != nullptr && splat->input()->type.is_scalar()) {
      return b_.broadcast(splat->input(), type.shape);
    }
    if (op.code == Opcode::slice) return nullptr;
    if (const Op* first = x->producer(op.code)) {
      for (std::int64_t& axis : op.attributes) axis = first->permutation()[axis];
      x = first->input();
    }
    if (x->type == type && std::ranges::is_sorted(op.attributes)) return x;
    if (const Op* iota = x->producer(Opcode::iota); iota != nullptr && op.code == Opcode::broadcast) {
      return x->type.shape[iota->axis()] == 1 ? nullptr : b_.value(Opcode::iota, type, {}, iota->attributes);
    }

    const std::optional<Attributes> axes = relabelling(op);
    if (!axes) return nullptr;
    if (const Op* iota = x->producer(Opcode::iota)) {
      const auto found = std::ranges::find(*axes, iota->axis());
      return found == axes->end() ? nullptr : b_.value(Opcode::iota, type, {}, {found - axes->begin()});
    }
    // The load is changed where it stands, since stores may lie between.
    if (Op* load = x->producer(Opcode::load); load != nullptr && uses_.only(x) == &op) {
      Attributes composed;
      for (const std::int64_t axis : *axes) composed.push_back(axis < 0 ? -1 : load->axes()[axis]);
      load->attributes = composed;
      x->type = type;
      return x;
    }
    return nullptr;
  }

  // A store of a relabelled tile stores the tile itself, along other axes.
  static void absorb_relabelling(Op& store) {
    const Op* source = store.value()->producer();
    const std::optional<Attributes> axes = source != nullptr ? relabelling(*source) : std::nullopt;
    if (!axes || store.value()->type.layout) return;
    Attributes composed(source->input()->type.shape.size(), -1);
    for (std::size_t i = 0; i < axes->size(); ++i) {
      if ((*axes)[i] >= 0) composed[(*axes)[i]] = store.axes()[i];
    }
    store.attributes = composed;
    store.value() = source->input();
  }

  Value* lookup(const Op& op) {
    const Shape& shape = op.result()->type.shape;
    if (const auto index = op.indices()->constant(); index && !op.result()->type.layout) {
      // Only IR that was written as text can be out of range.
      if (index->bits < 0 || index->bits >= op.input()->type.shape[op.axis()]) return nullptr;
      return b_.broadcast(b_.slice(op.input(), op.axis(), index->bits, 1), shape);
    }
    // A table need not be repeated for each row that looks it up.
    const Op* repeat = op.input()->producer(Opcode::broadcast);
    if (repeat == nullptr || repeat->input()->type.is_scalar()) return nullptr;
    Value* table = repeat->input();
    if (table->type.shape[op.axis()] != op.input()->type.shape[op.axis()]) return nullptr;
    return b_.value(Opcode::take, op.result()->type, {table, op.indices()}, op.attributes);
  }

  void statement(Op& op) {
    if (op.code == Opcode::store) absorb_relabelling(op);
    if (op.code == Opcode::atomic_exchange && uses_.of(op.result()).empty() && !acquires(op))
      op.code = Opcode::atomic_store;
    if (!op.is_loop() && !op.has(OperandName::condition)) return;
    const Range first = ranges_.of(op.is_loop() ? op.decider() : op.condition());
    if (op.is_loop() && first.most <= 0) {
      b_.replace(Values(op.initial().begin(), op.initial().end()));
    } else if (op.code == Opcode::if_ && first.is_exact()) {
      const Region& taken = op.regions[first.least != 0 ? 0 : 1];
      for (Op* inner : taken.ops) b_.append(*inner);
      b_.replace(taken.yields);
    } else if ((op.code == Opcode::exit_if && first.most == 0) || (op.code == Opcode::check && first.least == 1)) {
      b_.replace();
    }
  }

  Rewriter b_;
  Ranges ranges_;
  Uses uses_;
};

/// A carried value that no trip changes is its initial one, so work on it can leave the loop.
void bypass_unchanged_carries(Region& region, Substitution& same) {
  for (Op* op : region.ops) {
    op->operands = same(op->operands);
    for (std::size_t i = 0; op->is_loop() && i < op->results.size(); ++i) {
      Value* carried = op->carried()[i];
      const auto passes_it_on = [&](const Op* leaving) { return leaving->inputs()[i] == carried; };
      if (op->body().yields[i] == carried && std::ranges::all_of(breaks_of(*op), passes_it_on))
        same.add(Values{carried, op->results[i]}, Values(2, op->initial()[i]));
    }
    for (Region& inner : op->regions) bypass_unchanged_carries(inner, same);
  }
  region.yields = same(region.yields);
}

}  // namespace

void fold(Function& function) {
  Substitution same;
  bypass_unchanged_carries(function.body, same);
  Folder(function).run();
}

}  // namespace tilery::ir
