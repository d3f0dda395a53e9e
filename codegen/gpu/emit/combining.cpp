// Reductions and scans within a warp. A combining function need have no identity, so padding is not filled but skipped.
#include <algorithm>

#include "codegen/gpu/analysis/dataflow.hpp"
#include "codegen/gpu/emit/emitter.hpp"

namespace tilery::codegen::gpu {
namespace {

// One value of each tile that is being combined.
using Tuple = Regs;

// The multiplication that gives a sum its terms, if nothing else would see them rounded.
const Op* fusible_product(const Emitter& e, const Op& op) {
  const Value* terms = op.inputs().front();
  const bool is_sum = op.code == Opcode::reduce_in_warp && combining_code(op) == Opcode::add;
  const bool has_fma = terms->type.element == ElementType::f32 || terms->type.element == ElementType::f64;
  return is_sum && has_fma && e.uses.only(terms) == &op ? terms->producer(Opcode::mul) : nullptr;
}

class Combiner {
 public:
  Combiner(Emitter& e, const Op& op)
      : e_(e), op_(op), axis_(op.axis()), share_(e.share(op.inputs().front())), product_(fusible_product(e, op)) {
    for (const Value* result : op.results) e[result] = Regs(e.share(result).count());
  }

  // Each line is the registers that differ only along the axis.
  void reduce() {
    const Share result = e_.share(op_.result());
    for (const std::vector<int>& line : lines()) {
      Tuple total = reduce_registers(line, 0, line.size());
      Reg origin = share_.origin(axis_);
      for (const std::size_t i : share_.layout.along(axis_)) {
        if (i >= lane_digits || !result.layout.digits[i].replicates()) continue;
        const Tuple other = from_neighbour(total, i);
        if (!share_.registers.may_pad(axis_, 0)) {
          total = combine(total, other);
          continue;
        }
        const Reg is_upper = equal(share_.digit(i), 1);
        const std::int64_t stride = share_.layout.digits[i].stride;
        origin = origin - share_.digit(i) * stride;
        const Tuple lower = select(is_upper, other, total);
        const Tuple both = combine(total, other);
        total = select(less(origin, share_.type.shape[axis_] - stride), both, lower);
      }
      write(0, result.registers.holding(share_.registers.offset(line[0])), total);
    }
  }

  void scan() {
    reverse_ = op_.reverse();
    span_ = op_.span();
    for (const std::size_t i : share_.layout.along(axis_)) {
      if (share_.layout.digits[i].stride < span_) digits_.push_back(i);
    }
    const Share totals = e_.share(op_.results.back());
    for (std::vector<int> line : lines()) {
      if (reverse_) std::ranges::reverse(line);
      std::vector<Item> items;
      items.reserve(line.size());
      for (const int reg : line) items.push_back({share_.registers.offset(reg)[axis_], read(reg)});
      const auto finish = [&](const Item& total) {
        ir::Coordinates at = share_.registers.offset(line[0]);
        at[axis_] = total.offset / span_;
        write(op_.inputs().size(), totals.registers.holding(at), total.value);
      };
      const std::vector<Carry> carries = through_registers(items, 0, finish);
      for (std::size_t i = 0; i < line.size(); ++i) write(0, line[i], pinned(after(carries[i], items[i].value)));
    }
  }

 private:
  struct Item {
    std::int64_t offset;
    Tuple value;
  };

  /// The combination of everything before an item in its span, if there is anything.
  struct Carry {
    Tuple value;
    Reg exists;
  };

  using Finish = std::function<void(const Item&)>;

  [[nodiscard]] std::vector<std::vector<int>> lines() const {
    return share_.runs(axis_, static_cast<int>(share_.registers.offsets(axis_).size()));
  }

  Tuple read(int reg) {
    Tuple values;
    for (const Value* tile : op_.inputs()) values.push_back(e_[tile][reg]);
    return values;
  }

  void write(std::size_t first_result, int reg, const Tuple& values) {
    for (std::size_t i = 0; i < values.size(); ++i) e_[op_.results[first_result + i]][reg] = values[i];
  }

  Tuple combine(const Tuple& earlier, const Tuple& later) {
    const Region& region = op_.body();
    for (std::size_t i = 0; i < earlier.size(); ++i) {
      e_[region.arguments[i]] = {earlier[i]};
      e_[region.arguments[earlier.size() + i]] = {later[i]};
    }
    e_.run(region);
    Tuple results;
    for (const Value* yielded : region.yields) results.push_back(e_.scalar(yielded));
    return results;
  }

  Tuple from_neighbour(Tuple values, std::size_t lane_digit) {
    for (Reg& x : values) x = e_.shuffle(x, "bfly", e_.code.i32(1 << lane_digit));
    return values;
  }

  Tuple reduce_registers(const std::vector<int>& line, std::size_t begin, std::size_t end) {
    // Longer chains would save few more instructions, and leave fewer to overlap.
    constexpr std::size_t most_fused = 8;
    if (end - begin == 1) return read(line[begin]);
    if (product_ != nullptr && end - begin <= most_fused) {
      const Reg earlier = reduce_registers(line, begin, end - 1)[0];
      const int last = line[end - 1];
      const Reg all = e_.arithmetic(Opcode::fma, share_.type.element,
                                    {e_[product_->lhs()][last], e_[product_->rhs()][last], earlier});
      return {select(share_.holds(axis_, share_.registers.offsets(axis_)[end - 1]), all, earlier)};
    }
    const std::size_t middle = (begin + end + 1) / 2;
    const Tuple lower = reduce_registers(line, begin, middle);
    const Tuple both = combine(lower, reduce_registers(line, middle, end));
    return select(share_.holds(axis_, share_.registers.offsets(axis_)[middle]), both, lower);
  }

  // Put off until its use, a result would keep alive all the shuffled values that it is made of.
  Tuple pinned(Tuple values) {
    for (Reg& x : values) {
      if (x.bits() >= 16) x = e_.code.ptx({.results = {x}, .tied = true, .pure = true, .stays = true}, "")[0];
    }
    return values;
  }

  Tuple after(const Carry& carry, const Tuple& value) {
    return carry.exists.known() == 0 ? value : select(carry.exists, combine(carry.value, value), value);
  }

  // The scan climbs the axis, through registers and lanes by turns, making ever fewer totals; the carries come back
  // down.
  std::vector<Carry> through_registers(const std::vector<Item>& items, std::size_t level, const Finish& finish) {
    const std::int64_t reach = level < digits_.size() ? digit_at(level).stride : span_;
    std::vector<Item> totals;
    std::vector<Tuple> before;
    for (const Item& item : items) {
      const bool continues = !totals.empty() && totals.back().offset / reach == item.offset / reach;
      before.push_back(continues ? totals.back().value : Tuple{});
      if (continues) totals.back().value = combine(totals.back().value, item.value);
      if (!continues) totals.push_back(item);
    }
    const std::vector<Carry> outer = through_lanes(totals, level, finish);
    std::vector<Carry> carries;
    carries.reserve(before.size());
    std::size_t groups = 0;
    for (const Tuple& partial : before) {
      carries.push_back(partial.empty() ? outer[groups++]
                                        : Carry{after(outer[groups - 1], partial), e_.code.flag(true)});
    }
    return carries;
  }

  std::vector<Carry> through_lanes(std::vector<Item> items, std::size_t level, const Finish& finish) {
    if (level == digits_.size()) {
      std::ranges::for_each(items, finish);
      return std::vector(items.size(), Carry{items[0].value, e_.code.flag(false)});
    }
    // Digits with no registers between them are climbed together, so that an item needs one carry for them all.
    std::size_t end = level + 1;
    while (end < digits_.size() && digit_at(end).stride == digit_at(end - 1).reach()) ++end;
    std::vector<Carry> within;
    within.reserve(items.size());
    for (Item& item : items) within.push_back(climb(item.value, level, end));
    std::vector<Carry> carries = through_registers(items, end, finish);
    for (std::size_t i = 0; i < carries.size(); ++i) carries[i] = joined(carries[i], within[i]);
    return carries;
  }

  // Makes `total` that of all lanes that differ in these digits, and returns that of the earlier ones.
  Carry climb(Tuple& total, std::size_t level, std::size_t end) {
    Carry carry{total, e_.code.flag(false)};
    for (; level < end; ++level) {
      const Reg is_later = equal(share_.digit(digits_[level]), reverse_ ? 0 : 1);
      const Tuple other = from_neighbour(total, digits_[level]);
      carry = joined({other, is_later}, carry);
      total = combine(select(is_later, other, total), select(is_later, total, other));
    }
    return {pinned(carry.value), carry.exists};
  }

  Carry joined(const Carry& earlier, const Carry& later) {
    if (later.exists.known() == 0) return earlier;
    return {select(later.exists, after(earlier, later.value), earlier.value), earlier.exists | later.exists};
  }

  [[nodiscard]] const ir::Digit& digit_at(std::size_t level) const { return share_.layout.digits[digits_[level]]; }

  Emitter& e_;
  const Op& op_;
  int axis_;
  Share share_;
  const Op* product_;
  bool reverse_ = false;
  std::int64_t span_ = 0;
  std::vector<std::size_t> digits_;
};

}  // namespace

void emit_combining(Emitter& e, const Op& op) {
  Combiner combiner(e, op);
  op.code == Opcode::reduce_in_warp ? combiner.reduce() : combiner.scan();
}

}  // namespace tilery::codegen::gpu
