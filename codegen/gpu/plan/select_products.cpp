// Turns each `mma` into `wgmma`, `mma_sync` or a loop of outer products, and puts its operands where those read them.
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <map>

#include "codegen/gpu/analysis/dataflow.hpp"
#include "codegen/gpu/analysis/layouts.hpp"
#include "codegen/gpu/analysis/pressure.hpp"
#include "codegen/gpu/analysis/running.hpp"
#include "codegen/gpu/analysis/storage.hpp"
#include "codegen/gpu/analysis/swizzle.hpp"
#include "codegen/gpu/analysis/views.hpp"
#include "codegen/gpu/passes.hpp"

namespace tilery::codegen::gpu {
namespace {

// The tensor cores keep about 14 bits of a sum of fp8 products. Adding each 128 steps of K into a `float` cuts the
// error of a long positive sum from 22% to 0.06%.
constexpr std::int64_t fp8_summed_depth = 128;

// While one trip's `wgmma` reads its operand's registers, the next trip prepares all but the last step of its own. If
// that step came to no instruction, the one before would write those registers too soon. A copy prevents
// that, but costs a product of 4-bit weights 6%, so it is made only where the step might vanish.
bool may_vanish(const Op* step) {
  if (step == nullptr) return false;
  const ElementType type = step->result()->type.element;
  if (!is_float(type) || type == ElementType::tf32) return true;
  if (step->code == Opcode::cast) return step->input()->type.element == ElementType::tf32;
  constexpr std::array arithmetic = {Opcode::add, Opcode::sub, Opcode::mul, Opcode::fma};
  if (std::ranges::count(arithmetic, step->code) == 0) return true;
  // Some of its elements could be a known 0 or 1.
  const auto is_neutral = [](const Value* x) {
    const std::optional<ir::Number> number = x->constant();
    return number && (number->as_real() == 0 || number->as_real() == 1);
  };
  const auto varies_knowably = [](const Value* x) {
    const Op* joined = x->producer(Opcode::concat);
    return x->producer(Opcode::iota) != nullptr ||
           (joined != nullptr &&
            std::ranges::any_of(joined->inputs(), [](const Value* part) { return part->constant().has_value(); }));
  };
  return std::ranges::any_of(step->operands, is_neutral) ||
         std::ranges::any_of(dependencies_of(step->operands), varies_knowably);
}

class Selector {
 public:
  explicit Selector(Context& context) : context_(context), b_(context.function), ranges_(context.function) {
    index(context.function.body);
  }

  void run() {
    b_.run([&](const Op& op) {
      if (op.code != Opcode::mma) return;
      fresh_.clear();
      b_.replace({has_tensor_cores(op.lhs()->type.element) ? on_tensor_cores(op) : by_outer_products(op)});
    });
  }

 private:
  void index(Region& region) {
    for (const Value* argument : region.arguments) homes_[argument] = &region;
    for (Op* op : region.ops) {
      for (const Value* result : op->results) homes_[result] = &region;
      for (Region& inner : op->regions) index(inner);
    }
  }

  // The tensor cores themselves drop the bits that this cast would.
  static Value* uncast(Value* x) {
    const Op* cast = x->producer(Opcode::cast);
    const bool truncates =
        cast != nullptr && x->type.element == ElementType::tf32 && cast->input()->type.element == ElementType::f32;
    return truncates ? cast->input() : x;
  }

  // The axis along which the tile came from memory, looking through elementwise operations; or -1.
  int contiguous_axis(const Value* x, int depth = 0) {
    const Op* op = x->producer();
    if (op == nullptr || depth > 4) return -1;
    if (op->code == Opcode::get) return op->slot()->type.swizzle.panel_bytes != 0 ? op->slot()->type.swizzle.axis : -1;
    if (op->is(trait::reads)) return analyse_access(context_.function, ranges_, *op).axis;
    if (!op->is(trait::elementwise)) return -1;
    int axis = -1;
    for (const Value* operand : op->operands) axis = std::max(axis, contiguous_axis(operand, depth + 1));
    return axis;
  }

  [[nodiscard]] bool is_here(const Value* x) const {
    const auto home = homes_.find(x);
    return home == homes_.end() || home->second == &b_.region();
  }

  // Whether every element of the tile is surely made anew each time that the current region runs.
  bool is_fresh(const Value* x) {
    const Op* op = x->producer();
    if (op == nullptr || !is_here(x)) return false;
    if (op->is(trait::reads) || op->is(trait::reads_shared) || op->code == Opcode::reduce) return true;
    if (const auto known = fresh_.find(x); known != fresh_.end()) return known->second;
    const auto fresh = [&](const Value* y) { return is_fresh(y); };
    const Values sources = sources_of(x);
    return fresh_[x] =
               op->code == Opcode::concat ? std::ranges::all_of(sources, fresh) : std::ranges::any_of(sources, fresh);
  }

  // The slot that holds a tile: the one it was read from, or a new one, filled in the region that defines the tile. A
  // tile and its transpose share one.
  Value* slot_of(const Op& product, Value* x, int required_axis = -1) {
    const Op* read = x->producer(Opcode::get);
    const int axis = required_axis >= 0 ? required_axis : std::max(contiguous_axis(x), x->type.rank() - 2);
    // Threads read wide elements one at a time, so those may lie any way.
    const bool lies_any_way = product.plan.engine != Engine::wgmma && !has_tensor_cores(x->type.element);
    if (read != nullptr && (contiguous_axis(x) == axis || lies_any_way)) return read->slot();
    if (const Op* turn = x->producer(Opcode::permute); turn != nullptr && x->type.rank() == 2) {
      Value* slot = slot_of(product, turn->input(), required_axis >= 0 ? 1 - required_axis : -1);
      return view_of(*turn, slot->type).value().of(b_, slot);
    }
    Value*& slot = slots_[{x, axis}];
    if (slot == nullptr) {
      context_.remark(product, fmt::format("its operand {} goes through shared memory", ir::to_string(x->type)));
      const auto home = homes_.find(x);
      Builder b = b_.inside(home == homes_.end() ? b_.region() : *home->second);
      slot = new_buffer(b, (reads_across_k(product) ? padded_slot : free_operand_slot)(x->type, axis));
      b.op(Opcode::put, {}, {slot, x});
      if (home == homes_.end()) return std::exchange(slot, nullptr);
    }
    return slot;
  }

  Value* on_tensor_cores(const Op& op) {
    const ElementType element = op.lhs()->type.element;
    const bool grouped = op.plan.engine == Engine::wgmma;
    const int across = op.plan.across;
    context_.remark(op, !grouped      ? "by mma.sync"
                        : across == 1 ? "by wgmma"
                                      : fmt::format("by wgmma, with its columns divided among {} warp groups", across));
    // `wgmma` reads types that are not 16 bits wide only along K.
    const bool k_major = grouped && size_of(element) != 2;

    const bool in_parts = needs_partial_sums(op);
    const std::int64_t columns =
        in_parts && across == 1 ? columns_of_part(op.result()->type) : op.result()->type.shape.back();

    Value* a = uncast(op.lhs());
    const Op* source = a->producer();
    const bool from_memory = source != nullptr && (source->code == Opcode::get || source->is(trait::reads));
    // CUDA 13.0 lets another product overwrite the registers of a `wgmma` operand that no trip of a loop changes.
    const bool must_be_shared = grouped && (!is_fresh(a) || a->producer(Opcode::broadcast) != nullptr ||
                                            columns < op.result()->type.shape.back());
    // Otherwise an operand that a loop reuses is better kept in registers.
    const bool kept = !grouped && !is_here(a) && is_worth_registers(a->type, context_.schedule());
    const bool in_slot =
        op.plan.lhs_shared || must_be_shared || (from_memory && !kept && (!k_major || contiguous_axis(a) == 1));
    if (in_slot) a = slot_of(op, a, k_major ? 1 : -1);
    if (grouped && !in_slot && may_vanish(last_step_of(a))) a = b_.value(Opcode::renew, a->type, {a});
    const bool splits_panel = across > 1 && columns / across * size_of(element) % 128 != 0;
    Value* b = slot_of(op, uncast(op.rhs()), k_major || splits_panel ? 0 : -1);
    Value* c = rescaled(op.accumulator());
    const auto multiply = [&](Value* sum, ir::Attributes window, Value* finished = nullptr) {
      if (!grouped) return b_.value(Opcode::mma_sync, sum->type, {a, b, sum}, window);
      // Given other registers, the assembler would start this product before the last one is added, and spill.
      window.insert(window.end(), {finished != nullptr ? 1 : 0, across > 1 ? across : 0});
      return b_.value(Opcode::wgmma, sum->type, {a, b, finished != nullptr ? finished : sum}, window);
    };
    const std::int64_t depth = a->type.shape.back();
    if (!in_parts) return multiply(c, {0, depth, 0});

    context_.remark(op, "its partial sums are added as float; the hint fast_sums would leave them to the tensor cores");
    const int last = c->type.rank() - 1;
    Values parts;
    Value* partial = nullptr;
    for (std::int64_t column = 0; column < c->type.shape[last]; column += columns) {
      Value* sum = b_.slice(c, last, column, columns);
      for (std::int64_t k = 0; k < depth; k += fp8_summed_depth) {
        partial = multiply(b_.constant(sum->type, 0), {k, std::min(fp8_summed_depth, depth - k), column}, partial);
        sum = b_.value(Opcode::pin, sum->type, {b_.apply(Opcode::add, {sum, partial})});
      }
      parts.push_back(sum);
    }
    return b_.concat(parts, last);
  }

  [[nodiscard]] bool needs_partial_sums(const Op& product) const {
    const Type& a = product.lhs()->type;
    const auto start = product.accumulator()->constant();
    const bool is_short = start && start->bits == 0 && a.shape.back() <= fp8_summed_depth;
    return is_float(a.element) && bits_of(a.element) == 8 && !is_short && !context_.function.hints.fast_sums;
  }

  // A thread holds its share of the whole sum, and of one part beside it.
  [[nodiscard]] std::int64_t columns_of_part(const Type& sum) const {
    // Three quarters of a thread's registers; the rest are for addresses and operands.
    const std::int64_t room =
        ir::round_up(registers_for_each_of(context_.schedule().threads()), register_granule) * 3 / 4;
    const std::int64_t whole = sum.size() / context_.schedule().threads();
    std::int64_t columns = sum.shape.back();
    // Below 64 columns an instruction spends longer reading `a` than multiplying.
    while (columns >= 128 && columns % 32 == 0 && whole + whole * columns / sum.shape.back() > room) columns /= 2;
    return columns;
  }

  // A running sum is often rescaled by factors that are nearly always 1.
  static Value* rescaled(Value* c) {
    Op* product = c->producer(Opcode::mul);
    if (product == nullptr || c->type.element != ElementType::f32) return c;
    if (product->lhs()->producer(Opcode::broadcast) != nullptr) std::swap(product->lhs(), product->rhs());
    if (product->lhs()->is_argument && product->rhs()->producer(Opcode::broadcast) != nullptr)
      product->code = Opcode::scale;
    return c;
  }

  Value* by_outer_products(const Op& op) {
    context_.remark(op, "by ordinary multiplications, since the tensor cores do not take this type");
    const Shape& shape = op.result()->type.shape;
    const int last = op.result()->type.rank() - 1;
    const std::int64_t depth = op.lhs()->type.shape[last];
    const bool across_k = reads_across_k(op);
    const std::int64_t step = across_k ? 1 : std::min<std::int64_t>(depth & -depth, 4);
    // A trip has up to 2,048 multiplications, so that the assembler can read one step's operands during the step
    // before.
    const std::int64_t each = step * ir::ceil_div(op.result()->type.size(), context_.schedule().threads());
    std::int64_t unrolled = 1;
    while (unrolled * step < 32 && depth / step % (2 * unrolled) == 0 && 2 * unrolled * each <= 2048) unrolled *= 2;
    const std::array slots = {slot_of(op, op.lhs(), across_k ? 0 : -1), slot_of(op, op.rhs(), across_k ? 1 : -1)};
    const auto add_step = [&](Builder& b, Value* first, Value* sum) {
      const auto read = [&](int i) {
        const int axis = last - i;
        Values operands(shape.size(), b.constant({ElementType::i32}, 0));
        operands[axis] = b.cast(first, ElementType::i32);
        operands.insert(operands.begin(), slots[i]);
        Type part{slots[i]->type.element, slots[i]->type.shape};
        part.shape[axis] = step;
        return b.value(Opcode::get, part, operands);
      };
      const std::array parts = {read(0), read(1)};
      for (std::int64_t k = 0; k < step; ++k) {
        Value* column = b.broadcast(b.slice(parts[0], last, k, 1), shape);
        Value* row = b.broadcast(b.slice(parts[1], last - 1, k, 1), shape);
        sum = is_float(row->type.element) ? b.apply(Opcode::fma, {column, row, sum})
                                          : b.apply(Opcode::add, {b.apply(Opcode::mul, {column, row}), sum});
      }
      return sum;
    };
    Value* result =
        b_.loop(b_.index(depth / step / unrolled), {op.accumulator()}, [&](Builder& b, Value* trip, Values sum) {
          Value* first = b.apply(Opcode::mul, trip, step * unrolled);
          for (std::int64_t i = 0; i < unrolled; ++i)
            sum[0] = add_step(b, b.apply(Opcode::add, first, i * step), sum[0]);
          return sum;
        })[0];
    result->owner->set_of_outer_products(true);
    return result;
  }

  Context& context_;
  ir::Rewriter b_;
  ir::Ranges ranges_;
  std::unordered_map<const Value*, Region*> homes_;
  std::map<std::pair<const Value*, int>, Value*> slots_;
  std::unordered_map<const Value*, bool> fresh_;
};

}  // namespace

void select_products(Context& context) {
  Selector(context).run();
  simplify(context);
}

}  // namespace tilery::codegen::gpu
