// Elementwise operations on a thread's whole share of a tile: narrowed, paired, and done once for repeated registers.
#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cstddef>
#include <map>

#include "abi/launch_header.hpp"
#include "codegen/gpu/emit/emitter.hpp"
#include "codegen/gpu/ptx/routines.hpp"

namespace tilery::codegen::gpu {
namespace {

using Runs = std::span<const std::vector<int>>;

bool is_exact_division(const Emitter& e, const Op& op) {
  return op.code == Opcode::div && op.result()->type.element == ElementType::f32 && !e.context.function.hints.fast_math;
}

bool repeats_elements(const Value* x) {
  const Op* op = x->producer();
  return x->constant() || (op != nullptr && op->code == Opcode::broadcast);
}

Regs distinct(const Regs& regs) {
  Regs found;
  for (const Reg x : regs) {
    if (std::ranges::find(found, x) == found.end()) found.push_back(x);
  }
  return found;
}

// A comparison takes in another's result for nothing, but LLVM would make a `select` for each unless it is kept from
// seeing them.
bool joins_float_tests(const Value* condition) {
  const Op* op = condition->producer();
  const auto is_test = [](const Value* x) {
    return x->producer() != nullptr && x->owner->is(trait::compares) && is_float(x->owner->lhs()->type.element);
  };
  return op != nullptr && (op->code == Opcode::or_ || op->code == Opcode::and_) &&
         std::ranges::all_of(op->operands, is_test);
}

// One operation's elements, in the narrowest type that the ranges allow.
class Lowering {
 public:
  Lowering(Emitter& e, const Op& op)
      : e_(e), op_(op), from_(op.operands.back()->type.element), to_(op.result()->type.element) {
    is_moderate_sine_ = is_moderate_sine(e, op);
    if (!is_integer(from_)) return;
    const auto all_within = [&](ir::Wide least, ir::Wide most) {
      const auto within = [&](const Value* x) {
        const ir::Range range = e.ranges.of(x);
        return is_float(x->type.element) || (range.least >= least && range.most <= most);
      };
      return std::ranges::all_of(op.operands, within) && within(op.result());
    };
    narrowed_ = from_ == ElementType::i64 && !op.is(trait::needs_width) && all_within(INT32_MIN, INT32_MAX);
    if (narrowed_) from_ = ElementType::i32;
    if (narrowed_ && op.code != Opcode::cast && to_ == ElementType::i64) to_ = from_;
    small_ = from_ == ElementType::i32 && all_within(-(1 << 28), 1 << 28);
    exact_ = from_ == ElementType::i32 && all_within(-(1 << 23), 1 << 23);
    if (op.is(trait::divides) && is_signed(from_) && all_within(0, ir::highest(from_)))
      from_ = to_ = detail::integer_type(bits_of(from_), false);
  }

  Regs run() {
    const Share share = e_.share(op_.result());
    Regs results(share.count());
    fill(results, share.runs(share.packed_axis(), size_of(to_) <= 2 && share.count() % 2 == 0 ? 2 : 1));
    return results;
  }

  void fill(Regs& results, Runs runs) {
    for (const std::vector<int>& run : runs) {
      std::vector<Regs> pairs;
      for (const Value* x : op_.operands) {
        if (run.size() == 2) pairs.push_back(picked(e_[x], run));
      }
      const auto both = pairs.empty() ? std::nullopt : e_.arithmetic.on_pair(op_.code, from_, to_, pairs);
      for (std::size_t i = 0; i < run.size(); ++i) results[run[i]] = both ? (*both)[i] : one(run[i]);
    }
  }

 private:
  Reg one(std::size_t reg) {
    // A broadcast operand repeats its registers, and so may the result.
    std::vector<llvm::Value*> key;
    for (const Value* x : op_.operands) key.push_back(e_[x][reg].value);
    Reg& result = done_[key];
    if (result.value != nullptr) return result;
    Regs x;
    for (llvm::Value* value : key) {
      const Reg operand{&e_.code, value};
      x.push_back(narrowed_ && operand.bits() == 64 ? operand.resized(32) : operand);
    }
    if (op_.code == Opcode::fma && from_ == ElementType::f32) keep_negations(x, reg);
    result = compute(x);
    if (narrowed_ && op_.result()->type.element == ElementType::i64) result = result.resized(64, true);
    return result;
  }

  // LLVM negates what was loaded by an `xor` of its bits, which the assembler cannot fold into an `fma` as it does a
  // `neg`.
  void keep_negations(Regs& x, std::size_t reg) {
    for (std::size_t i = 0; i < x.size(); ++i) {
      const Op* negation = op_.operands[i]->producer(Opcode::neg);
      const Op* source = negation != nullptr ? negation->input()->producer() : nullptr;
      if (source != nullptr && (source->is(trait::reads) || source->code == Opcode::get))
        x[i] = e_.code.ptx({.results = {x[i]}, .pure = true}, "neg.f32 #, ?;", {e_[negation->input()][reg]})[0];
    }
  }

  // A power of two that divides each operand, less its constant part.
  [[nodiscard]] std::int64_t common_step(const Regs& x) const {
    int zeros = 16;
    for (std::size_t i = 0; i < x.size(); ++i) {
      const std::int64_t constant = x[i].constant_part();
      const int by_range = std::min(e_.ranges.of(op_.operands[i]).zeros, ir::Range::exactly(constant).zeros);
      zeros = std::min(zeros, std::max(by_range, std::countr_one((x[i] + -constant).zero_bits())));
    }
    return std::int64_t{1} << zeros;
  }

  Reg compute(const Regs& x) {
    if (op_.code == Opcode::where && joins_float_tests(op_.condition()) && !x[0].known())
      return select(e_.code.ptx({.results = {x[0]}, .tied = true, .pure = true}, "")[0], x[1], x[2]);
    if (is_moderate_sine_) return moderate_sine(e_, op_.code, x[0]);
    if (is_integer(from_)) {
      if (op_.code == Opcode::add) return x[0] + x[1];
      if (op_.code == Opcode::sub) return x[0] - x[1];
      if (op_.code == Opcode::mul) return x[0] * x[1];
      if (op_.code == Opcode::cast && is_integer(to_)) return x[0].resized(ir::bits_of(to_), is_signed(from_));
      // An addition is several times as fast as a conversion, and exact for these.
      if (const std::int64_t step = x[0].constant_part();
          exact_ && op_.code == Opcode::cast && to_ == ElementType::f32 && step != 0 && std::abs(step) < 1 << 22) {
        return e_.arithmetic(Opcode::add, ElementType::f32,
                             {e_.arithmetic(Opcode::cast, from_, ElementType::f32, {x[0] + -step}),
                              e_.code.f32(static_cast<float>(step))});
      }
      if (small_ && op_.code == Opcode::lt) return less_small(x[0], x[1], common_step(x));
      if (small_ && op_.code == Opcode::le) return less_small(x[0], x[1] + 1, common_step(x));
    }
    return e_.arithmetic(op_.code == Opcode::scale ? Opcode::mul : op_.code, from_, to_, x);
  }

  Emitter& e_;
  const Op& op_;
  ElementType from_;
  ElementType to_;
  bool is_moderate_sine_ = false;
  bool narrowed_ = false;
  bool small_ = false;
  bool exact_ = false;
  std::map<std::vector<llvm::Value*>, Reg> done_;
};

Regs scaled(Emitter& e, const Op& op) {
  Reg changes = e.code.flag(false);
  for (const Reg factor : distinct(e[op.rhs()]))
    changes = changes | e.arithmetic(Opcode::ne, ElementType::f32, ElementType::boolean, {factor, e.code.f32(1)});
  const Reg any = e.code.ptx({.results = {changes}}, "vote.sync.any.pred #, ?, -1;", {changes})[0];
  return e.code.branch(any, [&] { return Lowering(e, op).run(); }, [&] { return e[op.lhs()]; });
}

Regs renewed(Emitter& e, const Op& op) {
  // No grid has 2^31 blocks, but only the host knows that.
  const Reg zero = e.code.argument(offsetof(LaunchHeader, grid), 32) >> e.code.i32(31);
  Regs words = e.words_of(op.input());
  for (Reg& word : words) word = e.code.ptx({.results = {word}}, "xor.b32 #, ?, ?;", {word, zero})[0];
  std::span<const Reg> rest = words;
  e.take_words(op.result(), rest);
  return e[op.result()];
}

Regs called(Emitter& e, const Op& op) {
  const auto word_bits = [](const Value* x) { return std::max(32, ir::bits_of(x->type.element)); };
  std::string text = fmt::format("{{\n\t.reg .b{} tilery_out;\n", word_bits(op.result()));
  for (std::size_t i = 0; i < op.operands.size(); ++i)
    text += fmt::format("\t.reg .b{1} tilery_in{0};\n\tmov.b{1} tilery_in{0}, ?;\n", i, word_bits(op.operands[i]));
  text += fmt::format("\t{}\n\tmov.b{} #, tilery_out;\n\t}}", routine_marker(op.routine()), word_bits(op.result()));

  const Ptx form{.results = {e.code.integer(word_bits(op.result()), 0)}, .pure = true};
  Regs results;
  for (int reg = 0; reg < e.share(op.result()).count(); ++reg) {
    std::vector<Ptx::Argument> words;
    words.reserve(op.operands.size());
    for (const Value* x : op.operands) words.emplace_back(e[x][reg].as_integer().resized(word_bits(x)));
    results.push_back(e.code.unpack(e.code.ptx(form, text, words), e.arithmetic.zero(op.result()->type.element), 1)[0]);
  }
  return results;
}

Regs filled(Emitter& e, const Op& op) {
  return Regs(e.share(op.result()).count(), e.arithmetic.number({op.result()->type.element, op.bits()}));
}

Regs positions(Emitter& e, const Op& op) {
  const Share share = e.share(op.result());
  const int bits = ir::bits_of(op.result()->type.element);
  Regs results;
  for (int reg = 0; reg < share.count(); ++reg)
    results.push_back((share.origin(op.axis()) + share.registers.offset(reg)[op.axis()]).resized(bits, true));
  return results;
}

Regs quotients(Emitter& e, const Op& op) {
  const Regs divisors = distinct(e[op.rhs()]);
  // A refined reciprocal and its checks cost about as much as eight quotients save.
  const bool has_few_divisors = distinct(e[op.lhs()]).size() >= 8 * divisors.size();
  return has_few_divisors ? divide_by_few(e, op, divisors) : Lowering(e, op).run();
}

using ShareEmitter = Regs (*)(Emitter&, const Op&);

// What emits an operation that needs the thread's whole share at once, or null for one that goes element by element.
ShareEmitter share_emitter(const Emitter& e, const Op& op) {
  switch (op.code) {
    case Opcode::constant: return filled;
    case Opcode::iota: return positions;
    case Opcode::call: return called;
    case Opcode::scale: return scaled;
    case Opcode::renew: return renewed;
    default: return is_exact_division(e, op) ? quotients : nullptr;
  }
}

}  // namespace

bool works_singly(const Emitter& e, const Op& op) {
  const ShareEmitter whole = share_emitter(e, op);
  // Only its registers show whether a divisor repeats, so a division ends a strip only where that is plain.
  if (whole == quotients) return !repeats_elements(op.rhs());
  return op.is(trait::elementwise) && whole == nullptr;
}

void emit_in_strips(Emitter& e, std::span<const Op* const> chain) {
  // Enough independent work to cover an instruction's latency.
  constexpr std::size_t strip_elements = 8;
  const Share share = e.share(chain.front()->result());
  const std::vector<std::vector<int>> runs = share.runs(share.packed_axis(), share.count() % 2 == 0 ? 2 : 1);
  std::vector<Lowering> steps;
  for (const Op* op : chain) {
    steps.emplace_back(e, *op);
    e[op->result()] = Regs(share.count());
  }
  for (Runs rest = runs; !rest.empty();) {
    const Runs strip = rest.first(std::min(rest.size(), strip_elements / rest.front().size()));
    rest = rest.subspan(strip.size());
    for (std::size_t i = 0; i < chain.size(); ++i) {
      e.code.locate(chain[i]->location.file, chain[i]->location.line);
      steps[i].fill(e[chain[i]->result()], strip);
    }
  }
}

void emit_elementwise(Emitter& e, const Op& op) {
  const ShareEmitter whole = share_emitter(e, op);
  e[op.result()] = whole != nullptr ? whole(e, op) : Lowering(e, op).run();
}

}  // namespace tilery::codegen::gpu
