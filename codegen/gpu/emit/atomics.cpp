// Atomics are inline PTX, because LLVM drops their order and scope.
#include <fmt/format.h>

#include "codegen/gpu/emit/addresses.hpp"
#include "ir/analysis/effects.hpp"

namespace tilery::codegen::gpu {
namespace {

const char* ptx_scope(const Op& op, const Schedule& schedule) {
  const ir::MemoryScope scope = op.is(trait::atomic) ? op.scope() : ir::MemoryScope::device;
  // The language's block is a whole cluster where its tiles are spread over one.
  if (scope == ir::MemoryScope::block || (ir::is_local(op.array()) && !ir::acquires(op) && !ir::releases(op)))
    return schedule.cluster > 1 ? "cluster" : "cta";
  return scope == ir::MemoryScope::device ? "gpu" : "sys";
}

class Atomic {
 public:
  Atomic(Emitter& e, const Op& op)
      : e_(e),
        code_(e.code),
        op_(op),
        kind_(op.is(trait::atomic) ? op.code : Opcode::atomic_add),
        type_(op.value()->type.element),
        bits_(ir::bits_of(type_)),
        scope_(ptx_scope(op, e.context.schedule())) {
    const bool acquires = ir::acquires(op);
    const bool releases = ir::releases(op);
    qualifiers_ =
        fmt::format(".{}.{}.{}", acquires ? (releases ? "acq_rel" : "acquire") : (releases ? "release" : "relaxed"),
                    scope_, space_of(op));
  }

  void run() {
    const Share share = e_.share(accessed(op_));
    const ArrayPlaces places(e_, op_, share);
    if (op_.is(trait::atomic) && op_.memory_order() == ir::MemoryOrder::seq_cst) code_.ptx({}, "fence.sc.?;", {scope_});
    const Reg owner = share.is_owner();
    const auto is_live = [&](int reg) { return owner & places.is_live(reg); };
    const auto by = [&](int width, bool all_live) {
      return [&, width, all_live] {
        Regs results(op_.results.empty() ? 0 : share.count());
        for (const std::vector<int>& run : share.runs(places.access.axis, width)) {
          const Reg live = all_live ? code_.flag(true) : is_live(run[0]);
          const Reg address = places.address(run[0]);
          const Regs old =
              keeps_subnormals() ? add_keeping_subnormals(live, address, run) : perform(live, address, run);
          for (std::size_t i = 0; i < run.size() && !results.empty(); ++i) results[run[i]] = old[i];
        }
        return results;
      };
    };
    const int width = std::min(places.width(), widest());
    Regs results;
    if (width == 1 && ir::is_local(op_.array()) && share.count() > 1) {
      // The assembler puts a branch around each guarded atomic on shared memory, so one test serves for them all.
      Reg all_live = code_.flag(true);
      for (int reg = 0; reg < share.count(); ++reg) all_live = all_live & is_live(reg);
      results = code_.branch(all_live, by(1, true), by(1, false));
    } else {
      results = code_.branch(width == 1 ? code_.flag(true) : places.is_uncut(), by(width, false), by(1, false));
    }
    if (!op_.results.empty()) e_[op_.result()] = results;
    if (retries_) e_.rejoin_lanes();
  }

 private:
  [[nodiscard]] bool has(Feature feature) const { return e_.context.target.has(feature); }
  [[nodiscard]] bool adds_floats() const {
    return kind_ == Opcode::atomic_add && is_float(type_) &&
           (type_ != ElementType::bf16 || has(Feature::bf16_arithmetic));
  }
  [[nodiscard]] bool keeps_subnormals() const {
    // Only additions to global memory flush them.
    return kind_ == Opcode::atomic_add && type_ == ElementType::f32 && !e_.context.function.hints.fast_math &&
           !ir::is_local(op_.array());
  }
  [[nodiscard]] int widest() const {
    const bool has_vectors = has(Feature::vector_atomics) && !ir::is_local(op_.array());
    return !adds_floats() || bits_ == 64 ? 1 : (has_vectors ? 128 : 32) / bits_;
  }

  // The instruction's operation and type, or nothing if the hardware has none.
  [[nodiscard]] std::string native(std::size_t elements, std::size_t words) const {
    const std::string vector = words > 1 ? fmt::format(".v{}", words) : "";
    if (adds_floats())
      return fmt::format("add{}{}.{}{}", bits_ == 16 ? ".noftz" : "", vector, ptx_name(type_),
                         bits_ == 16 && elements > 1 ? "x2" : "");
    if (bits_ < 32) return {};
    switch (kind_) {
      case Opcode::atomic_add: return fmt::format("add.u{}", bits_);
      case Opcode::atomic_min: return is_float(type_) ? "" : "min." + ptx_name(type_);
      case Opcode::atomic_max: return is_float(type_) ? "" : "max." + ptx_name(type_);
      case Opcode::atomic_and: return fmt::format("and.b{}", bits_);
      case Opcode::atomic_or: return fmt::format("or.b{}", bits_);
      case Opcode::atomic_xor: return fmt::format("xor.b{}", bits_);
      case Opcode::atomic_cas: return fmt::format("cas.b{}", bits_);
      default: return fmt::format("exch.b{}", bits_);
    }
  }

  Regs perform(Reg live, Reg address, const std::vector<int>& run) {
    const Regs values = picked(e_[op_.value()], run);
    const Regs words = code_.pack(values);
    const Reg zero = e_.arithmetic.zero(type_);
    const Ptx giving{.results = Regs(words.size(), words[0].like(0)), .guard = live};
    const auto unpacked = [&](const Regs& old) { return code_.unpack(old, zero, run.size()); };
    const std::string suffix = vector_suffix(words, size_of(type_));
    if (kind_ == Opcode::atomic_load)
      return unpacked(code_.ptx(giving, "ld?? #, [?];", {qualifiers_, suffix, address}));
    if (kind_ == Opcode::atomic_store) {
      code_.ptx({.guard = live}, "st?? [?], ?;", {qualifiers_, suffix, address, words});
      return {zero};
    }
    const Reg expected = kind_ == Opcode::atomic_cas ? e_[op_.expected()][run[0]].as_integer() : zero;
    const std::string operation = native(run.size(), words.size());
    if (operation.empty())
      return code_.branch(
          live, [&] { return Regs{by_retrying(address, values[0], expected)}; }, [&] { return Regs{zero}; });
    if (kind_ == Opcode::atomic_cas)
      return unpacked(code_.ptx(giving, "atom?.? #, [?], ?, ?;", {qualifiers_, operation, address, expected, words}));
    // The assembler makes this a `red` where the result goes unused.
    return unpacked(code_.ptx(giving, "atom?.? #, [?], ?;", {qualifiers_, operation, address, words}));
  }

  Regs add_keeping_subnormals(Reg live, Reg address, const std::vector<int>& run) {
    const Regs values = picked(e_[op_.value()], run);
    const auto add_small = [&](Reg place, Reg x) {
      // A zero changes only -0, which one compare-and-swap does with no retries. Adding -0 changes nothing.
      const auto add_zero = [&] {
        const Reg matters = code_.flag(!op_.results.empty()) | equal(x.as_integer(), 0);
        return Regs{code_
                        .ptx({.results = {code_.i32(0)}, .guard = matters}, "atom?.cas.b32 #, [?], ?, ?;",
                             {qualifiers_, place, code_.f32(-0.0F).as_integer(), x.as_integer()})[0]
                        .as(x)};
      };
      return code_.branch(equal(x.as_integer() * 2, 0), add_zero, [&] { return Regs{by_retrying(place, x, x)}; });
    };
    const auto singly = [&] {
      Regs old;
      for (int i = 0; i < std::ssize(run); ++i) {
        const Reg place = address + std::int64_t{i} * size_of(type_);
        const auto small = [&] { return add_small(place, values[i]); };
        const auto large = [&] { return perform(code_.flag(true), place, {run[i]}); };
        old.push_back(run.size() == 1 ? small()[0] : code_.branch(may_lose_subnormal(e_, values[i]), small, large)[0]);
      }
      return old;
    };
    Reg any_small = code_.flag(false);
    for (const Reg x : values) any_small = any_small | may_lose_subnormal(e_, x);
    return code_.branch(live & any_small, singly, [&] { return perform(live, address, run); });
  }

  Reg updated(Reg old, Reg value, Reg expected) {
    switch (kind_) {
      case Opcode::atomic_add: return e_.arithmetic(Opcode::add, type_, {old, value});
      case Opcode::atomic_min: return e_.arithmetic(Opcode::minimum, type_, {old, value});
      case Opcode::atomic_max: return e_.arithmetic(Opcode::maximum, type_, {old, value});
      case Opcode::atomic_and: return old & value;
      case Opcode::atomic_or: return old | value;
      case Opcode::atomic_xor: return old ^ value;
      case Opcode::atomic_cas: return select(equal(old.as_integer(), expected), value, old);
      default: return value;
    }
  }

  // The narrowest compare-and-swap has 16 bits, so a byte shares it with its neighbour, which it leaves as it is.
  Reg by_retrying(Reg address, Reg value, Reg expected) {
    retries_ = true;
    const int bits = std::max(bits_, 16);
    const Reg shift = bits_ == 8 ? (address & 1).resized(bits) * 8 : code_.integer(bits, 0);
    if (bits_ == 8) address = address & -2;
    const auto element = [&](Reg word) { return (word >> shift).resized(bits_).as(value); };
    const Ptx giving{.results = {shift}};
    const Reg seen = code_.ptx(giving, "ld.relaxed.?.?.b? #, [?];", {scope_, space_of(op_), bits, address})[0];
    const auto attempt = [&](const Regs& state) {
      const Reg old = element(state[1]);
      const Reg change = (old.as_integer() ^ updated(old, value, expected).as_integer()).resized(bits) << shift;
      const Reg found =
          code_.ptx(giving, "atom?.cas.b? #, [?], ?, ?;", {qualifiers_, bits, address, state[1], state[1] ^ change})[0];
      return Regs{!equal(found, state[1]), found};
    };
    return element(code_.loop({code_.flag(true), seen}, [](const Regs& state) { return state[0]; }, attempt, false)[1]);
  }

  Emitter& e_;
  ThreadCode& code_;
  const Op& op_;
  Opcode kind_;
  ElementType type_;
  int bits_;
  std::string scope_;
  std::string qualifiers_;
  bool retries_ = false;
};

}  // namespace

// The hardware's addition flushes a subnormal old value or sum to zero. An addend of 2^-101 or more rounds any such old
// value away, and leaves no such sum.
Reg may_lose_subnormal(Emitter& e, Reg addend) {
  const Reg size = e.arithmetic(Opcode::abs, ElementType::f32, {addend});
  return e.arithmetic(Opcode::lt, ElementType::f32, ElementType::boolean, {size, e.code.f32(0x1p-101F)});
}

bool needs_atomics(const Op& op) { return op.is(trait::atomic) || op.code == Opcode::store_add; }

void emit_atomic(Emitter& e, const Op& op) { Atomic(e, op).run(); }

}  // namespace tilery::codegen::gpu
