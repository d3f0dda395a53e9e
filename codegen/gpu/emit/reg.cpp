#include "codegen/gpu/emit/reg.hpp"

#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/Support/KnownBits.h>

#include "codegen/gpu/emit/thread_code.hpp"

namespace tilery::codegen::gpu {
namespace {

Reg binary(llvm::Instruction::BinaryOps code, Reg a, Reg b) {
  return {a.code, a.code->builder().CreateBinOp(code, a.value, b.value)};
}

struct Sum {
  std::optional<Reg> variable;
  std::uint64_t constant;
};

Sum parts_of(Reg x) {
  if (const auto number = x.known()) return {std::nullopt, static_cast<std::uint64_t>(*number)};
  if (auto* sum = llvm::dyn_cast<llvm::BinaryOperator>(x.value);
      sum != nullptr && sum->getOpcode() == llvm::Instruction::Add) {
    if (const auto number = Reg{x.code, sum->getOperand(1)}.known())
      return {Reg{x.code, sum->getOperand(0)}, static_cast<std::uint64_t>(*number)};
  }
  return {x, 0};
}

Reg whole(Reg like, const Sum& sum) {
  const Reg constant = like.like(static_cast<std::int64_t>(sum.constant));
  if (!sum.variable) return constant;
  return constant.known() == 0 ? *sum.variable : binary(llvm::Instruction::Add, *sum.variable, constant);
}

Sum difference(Reg a, Reg b) {
  const Sum x = parts_of(a);
  const Sum y = parts_of(b);
  return {y.variable ? binary(llvm::Instruction::Sub, x.variable.value_or(a.like(0)), *y.variable) : x.variable,
          x.constant - y.constant};
}

}  // namespace

int Reg::bits() const { return static_cast<int>(value->getType()->getScalarSizeInBits()); }
bool Reg::is_float() const { return value->getType()->isFloatingPointTy(); }

std::optional<std::int64_t> Reg::known() const {
  const auto* constant = llvm::dyn_cast<llvm::ConstantInt>(value);
  if (constant == nullptr) return std::nullopt;
  return bits() == 1 ? -constant->getSExtValue() : constant->getSExtValue();
}

std::uint64_t Reg::zero_bits() const {
  return llvm::computeKnownBits(value, code->builder().GetInsertBlock()->getDataLayout()).Zero.getZExtValue();
}

Reg Reg::like(std::int64_t number) const { return code->integer(bits(), number); }

Reg Reg::resized(int bits, bool is_signed) const {
  // Narrowing a value that was widened finds the original, with its constant part.
  llvm::Value* source = value;
  if (auto* wide = llvm::dyn_cast<llvm::SExtInst>(value);
      wide != nullptr && bits < this->bits() && wide->getSrcTy()->isIntegerTy(bits)) {
    source = wide->getOperand(0);
  }
  return {code, code->builder().CreateIntCast(source, code->builder().getIntNTy(bits), is_signed)};
}

std::int64_t Reg::constant_part() const { return static_cast<std::int64_t>(parts_of(*this).constant); }
Reg Reg::as_integer() const { return as(like(0)); }
Reg Reg::as(Reg other) const { return {code, code->builder().CreateBitCast(value, other.value->getType())}; }

Reg operator+(Reg a, Reg b) {
  const Sum x = parts_of(a);
  const Sum y = parts_of(b);
  const auto variable = x.variable && y.variable ? binary(llvm::Instruction::Add, *x.variable, *y.variable)
                        : x.variable             ? x.variable
                                                 : y.variable;
  return whole(a, {variable, x.constant + y.constant});
}

Reg operator-(Reg a, Reg b) { return whole(a, difference(a, b)); }

Reg operator*(Reg a, Reg b) {
  if (a.known() && !b.known()) return b * a;
  const auto factor = b.known();
  if (!factor) return binary(llvm::Instruction::Mul, a, b);
  if (*factor == 0 || *factor == 1) return *factor == 0 ? b : a;
  const Sum x = parts_of(a);
  return whole(a, {x.variable ? std::optional(binary(llvm::Instruction::Mul, *x.variable, b)) : std::nullopt,
                   x.constant * static_cast<std::uint64_t>(*factor)});
}

Reg operator/(Reg a, Reg b) { return b.known() == 1 ? a : binary(llvm::Instruction::UDiv, a, b); }
Reg operator%(Reg a, Reg b) { return b.known() == 1 ? a.like(0) : binary(llvm::Instruction::URem, a, b); }
Reg operator|(Reg a, Reg b) { return a.known() == 0 ? b : b.known() == 0 ? a : binary(llvm::Instruction::Or, a, b); }
Reg operator^(Reg a, Reg b) { return binary(llvm::Instruction::Xor, a, b); }
Reg operator<<(Reg a, Reg b) { return b.known() == 0 ? a : binary(llvm::Instruction::Shl, a, b); }
Reg operator>>(Reg a, Reg b) { return b.known() == 0 ? a : binary(llvm::Instruction::LShr, a, b); }
Reg operator!(Reg a) { return a ^ a.like(1); }

Reg operator&(Reg a, Reg b) {
  if (a.bits() == 1 && (a.known() || b.known())) return a.known() == 1 || b.known() == 0 ? b : a;
  return binary(llvm::Instruction::And, a, b);
}

Reg equal(Reg a, Reg b) { return {a.code, a.code->builder().CreateICmpEQ(a.value, b.value)}; }
Reg less(Reg a, Reg b) { return {a.code, a.code->builder().CreateICmpSLT(a.value, b.value)}; }
Reg less_unsigned(Reg a, Reg b) { return {a.code, a.code->builder().CreateICmpULT(a.value, b.value)}; }

Reg less_small(Reg a, Reg b, std::int64_t step) {
  const Sum excess = difference(a, b);
  const auto bound = static_cast<std::int64_t>(0 - excess.constant);
  return less(excess.variable.value_or(a.like(0)), (bound + step - 1) & -step);
}

Reg select(Reg condition, Reg a, Reg b) {
  if (condition.known() || a == b) return condition.known() == 0 ? b : a;
  return {a.code, a.code->builder().CreateSelect(condition.value, a.value, b.value)};
}

Regs select(Reg condition, const Regs& a, const Regs& b) {
  Regs result;
  for (std::size_t i = 0; i < a.size(); ++i) result.push_back(select(condition, a[i], b[i]));
  return result;
}

Reg clamp(Reg x, Reg low, Reg high) {
  llvm::IRBuilderBase& b = x.code->builder();
  return {x.code,
          b.CreateBinaryIntrinsic(llvm::Intrinsic::smin,
                                  b.CreateBinaryIntrinsic(llvm::Intrinsic::smax, x.value, low.value), high.value)};
}

}  // namespace tilery::codegen::gpu
