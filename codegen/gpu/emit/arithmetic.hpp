// The elementwise operations that a GPU does its own way: conversions, packed pairs and math.
#pragma once

#include "codegen/gpu/emit/thread_code.hpp"
#include "codegen/gpu/target/context.hpp"
#include "codegen/llvm/elementwise.hpp"

namespace tilery::codegen::gpu {

/// The elementwise operations on one register, with the GPU's own conversions and math.
class Arithmetic final : public Elementwise {
 public:
  Arithmetic(ThreadCode& code, const Context& context) : Elementwise(code.builder()), code_(code), context_(context) {}

  Reg number(ir::Number value) const { return {&code_, constant(value)}; }
  Reg zero(ElementType type) const { return number({type, 0}); }
  Reg operator()(Opcode code, ElementType from, ElementType to, const Regs& operands);
  Reg operator()(Opcode code, ElementType type, const Regs& operands) { return (*this)(code, type, type, operands); }

  /// The hardware's estimate: within a unit in the last place for `float`, and about 20 bits for `double`.
  Reg rough_reciprocal(Reg x) { return instruction(x, "rcp.approx.ftz.f? #, ?;", {std::int64_t{x.bits()}, x}); }
  /// Two elements by one instruction, where there is one. Each operand is a pair.
  std::optional<Regs> on_pair(Opcode code, ElementType from, ElementType to, const std::vector<Regs>& operands);

 private:
  llvm::Value* math(Opcode code, std::span<llvm::Value* const> operands) override;
  llvm::Value* moderate_quotient(llvm::Value* x, llvm::Value* y) override;
  llvm::Value* widen(llvm::Value* x, ElementType from) override;
  llvm::Value* narrow(llvm::Value* x, ElementType to) override;

  std::optional<Reg> approximate(Opcode code, const Regs& x);
  Reg exponential(Reg x);
  Reg library(Opcode code, const Regs& x);
  Reg log_gamma(Reg x);
  Reg instruction(Reg like, std::string_view text, const std::vector<Ptx::Argument>& arguments);
  [[nodiscard]] bool converts(ElementType type) const {
    return size_of(type) == 2 || context_.target.has(Feature::fp8);
  }

  ThreadCode& code_;
  const Context& context_;
};

/// As PTX spells it, for `cvt` and `mma`.
std::string ptx_name(ElementType type);

}  // namespace tilery::codegen::gpu
