#include "codegen/llvm/elementwise.hpp"

#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/MDBuilder.h>

#include <array>
#include <cmath>

#include <tilery/small_floats.hpp>

#include "ir/core/format.hpp"

namespace tilery::codegen {
namespace {

using ir::ElementType;
using ir::Opcode;
using llvm::IRBuilderBase;
using llvm::Value;
namespace intrinsic = llvm::Intrinsic;

bool is_narrow_float(ElementType type) { return is_float(type) && size_of(type) < 4; }

detail::FloatFormat format_of(ElementType type) {
  if (type == ElementType::f8e4m3) return f8e4m3::format;
  if (type == ElementType::f8e5m2) return f8e5m2::format;
  return type == ElementType::f16 ? f16::format : bf16::format;
}

// With as many lanes as `like`.
llvm::Type* shaped(llvm::Type* element, const Value* like) { return like->getType()->getWithNewType(element); }
Value* number(const Value* like, std::int64_t value) {
  return llvm::ConstantInt::get(like->getType(), llvm::APInt(64, value).trunc(like->getType()->getScalarSizeInBits()));
}
Value* bits_of_float(IRBuilderBase& b, Value* x) { return b.CreateBitCast(x, shaped(b.getInt32Ty(), x)); }
Value* float_of_bits(IRBuilderBase& b, Value* x) { return b.CreateBitCast(x, shaped(b.getFloatTy(), x)); }
Value* magnitude(IRBuilderBase& b, Value* x) { return b.CreateUnaryIntrinsic(intrinsic::fabs, x); }

// Truncates, and sets the last bit if anything was lost, so that a second rounding gives what a single one would.
Value* to_float_rounding_to_odd(IRBuilderBase& b, Value* x) {
  Value* nearest = b.CreateFPTrunc(x, shaped(b.getFloatTy(), x));
  Value* back = b.CreateFPExt(nearest, x->getType());
  Value* bits = bits_of_float(b, nearest);
  bits = b.CreateSub(bits, b.CreateZExt(b.CreateFCmpOGT(magnitude(b, back), magnitude(b, x)), bits->getType()));
  return float_of_bits(b, b.CreateOr(bits, b.CreateZExt(b.CreateFCmpONE(back, x), bits->getType())));
}

// Never traps: a divisor of 0 gives 0, and the one overflowing quotient wraps.
Value* divide(IRBuilderBase& b, Opcode code, bool is_signed, Value* x, Value* y) {
  Value* negates = is_signed ? b.CreateICmpEQ(y, number(y, -1)) : llvm::ConstantInt::getFalse(shaped(b.getInt1Ty(), y));
  Value* by_zero = b.CreateIsNull(y);
  x = b.CreateSelect(by_zero, number(x, 0), x);
  y = b.CreateSelect(b.CreateOr(negates, by_zero), number(y, 1), y);
  Value* quotient = is_signed ? b.CreateSDiv(x, y) : b.CreateUDiv(x, y);
  Value* rest = b.CreateSub(x, b.CreateMul(quotient, y));
  quotient = b.CreateSelect(negates, b.CreateNeg(x), quotient);
  if (code == Opcode::div) return quotient;
  if (code == Opcode::rem) return rest;
  Value* inexact = b.CreateIsNotNull(rest);
  Value* rounded_up = is_signed ? b.CreateAnd(inexact, b.CreateIsNeg(b.CreateXor(rest, y))) : negates;
  if (code == Opcode::floor_mod) return b.CreateSelect(rounded_up, b.CreateAdd(rest, y), rest);
  if (code == Opcode::floor_div) return b.CreateSub(quotient, b.CreateZExt(rounded_up, x->getType()));
  return b.CreateAdd(quotient, b.CreateZExt(b.CreateXor(inexact, rounded_up), x->getType()));
}

// Three factors span all the exponents. The one farthest from 1 comes last, so a product that is rounded before then
// ends as zero anyway.
Value* scale_by_power_of_two(IRBuilderBase& b, Value* x, Value* exponent) {
  const bool is_double = x->getType()->getScalarType()->isDoubleTy();
  const int bias = is_double ? 1023 : 127;
  llvm::Type* word = shaped(b.getIntNTy(x->getType()->getScalarSizeInBits()), x);
  Value* rest = b.CreateIntrinsic(intrinsic::fptosi_sat, {shaped(b.getInt32Ty(), x), x->getType()}, {exponent});
  std::array<Value*, 3> factors{};
  for (Value*& factor : factors) {
    Value* not_above = b.CreateBinaryIntrinsic(intrinsic::smin, rest, number(rest, bias));
    Value* part = b.CreateBinaryIntrinsic(intrinsic::smax, not_above, number(rest, 1 - bias));
    Value* field = b.CreateZExt(b.CreateAdd(part, number(rest, bias)), word);
    factor = b.CreateBitCast(b.CreateShl(field, is_double ? 52 : 23), x->getType());
    rest = b.CreateSub(rest, part);
  }
  return b.CreateFMul(b.CreateFMul(b.CreateFMul(x, factors[2]), factors[1]), factors[0]);
}

// One step of the period is nearly always enough, and a branch keeps the division for the rest.
Value* wrap(IRBuilderBase& b, Value* x, Value* period) {
  Value* below = b.CreateSelect(b.CreateICmpSLT(x, period), x, b.CreateSub(x, period));
  Value* stepped = b.CreateSelect(b.CreateIsNeg(x), b.CreateAdd(x, period), below);
  Value* is_far = b.CreateICmpUGE(stepped, b.CreateBinaryIntrinsic(intrinsic::smax, period, number(period, 0)));
  llvm::BasicBlock* near = b.GetInsertBlock();
  llvm::BasicBlock* far = llvm::BasicBlock::Create(b.getContext(), "far", near->getParent());
  llvm::BasicBlock* after = llvm::BasicBlock::Create(b.getContext(), "wrapped", near->getParent());
  b.CreateCondBr(x->getType()->isVectorTy() ? b.CreateOrReduce(is_far) : is_far, far, after,
                 llvm::MDBuilder(b.getContext()).createUnlikelyBranchWeights());
  b.SetInsertPoint(far);
  Value* rest = divide(b, Opcode::floor_mod, true, x, period);
  b.CreateBr(after);
  b.SetInsertPoint(after);
  llvm::PHINode* result = b.CreatePHI(x->getType(), 2);
  result->addIncoming(stepped, near);
  result->addIncoming(rest, far);
  return result;
}

}  // namespace

llvm::Type* Elementwise::type(ElementType element) const {
  if (element == ElementType::f64) return b_.getDoubleTy();
  if (element == ElementType::f32 || element == ElementType::tf32) return b_.getFloatTy();
  return b_.getIntNTy(ir::bits_of(element));
}

Value* Elementwise::constant(ir::Number number) const {
  return b_.CreateBitCast(b_.getIntN(ir::bits_of(number.type), number.encoding()), type(number.type));
}

Value* Elementwise::apply(const ir::Op& op, std::span<Value* const> operands) {
  return apply(op.code, op.operands.back()->type.element, op.result()->type.element, operands);
}

Value* Elementwise::apply(Opcode code, ElementType from, ElementType to, std::span<Value* const> operands) {
  Value* first = operands[0];
  if (code == Opcode::where) return b_.CreateSelect(first, operands[1], operands[2]);
  if (code == Opcode::cast) return cast(first, from, to);
  if (code == Opcode::bitcast) return b_.CreateBitCast(first, shaped(type(to), first));
  if (!is_float(from)) return on_integers(code, is_signed(from), operands);
  if (!is_narrow_float(from)) return on_floats(code, operands);

  if (code == Opcode::neg) return b_.CreateXor(first, 0x8000);
  if (code == Opcode::abs) return b_.CreateAnd(first, 0x7FFF);
  if (code == Opcode::copysign) return b_.CreateOr(b_.CreateAnd(first, 0x7FFF), b_.CreateAnd(operands[1], 0x8000));
  // `float` has enough digits that rounding twice changes nothing, except in `fma`.
  const ElementType wide = code == Opcode::fma ? ElementType::f64 : ElementType::f32;
  llvm::SmallVector<Value*, 3> widened;
  for (Value* x : operands) widened.push_back(cast(x, from, wide));
  Value* result = on_floats(code, widened);
  return to == ElementType::boolean ? result : cast(result, wide, to);
}

Value* Elementwise::on_integers(Opcode code, bool is_signed, std::span<Value* const> x) {
  const unsigned width = x[0]->getType()->getScalarSizeInBits();
  // A count that is negative, or not below the width, shifts every bit out.
  const auto shift = [&](llvm::Instruction::BinaryOps direction) {
    // Without the mask, LLVM 22 merges the test into PTX's shift, which sees only 32 bits of the count.
    Value* shifted = b_.CreateBinOp(direction, x[0], width > 32 ? b_.CreateAnd(x[1], width - 1) : x[1]);
    return b_.CreateSelect(b_.CreateICmpULT(x[1], number(x[1], width)), shifted, number(x[0], 0));
  };
  switch (code) {
    case Opcode::add: return b_.CreateAdd(x[0], x[1]);
    case Opcode::sub: return b_.CreateSub(x[0], x[1]);
    case Opcode::mul: return b_.CreateMul(x[0], x[1]);
    case Opcode::neg: return b_.CreateNeg(x[0]);
    case Opcode::abs: return is_signed ? b_.CreateBinaryIntrinsic(intrinsic::abs, x[0], b_.getFalse()) : x[0];
    case Opcode::minimum: return b_.CreateBinaryIntrinsic(is_signed ? intrinsic::smin : intrinsic::umin, x[0], x[1]);
    case Opcode::maximum: return b_.CreateBinaryIntrinsic(is_signed ? intrinsic::smax : intrinsic::umax, x[0], x[1]);
    case Opcode::and_: return b_.CreateAnd(x[0], x[1]);
    case Opcode::or_: return b_.CreateOr(x[0], x[1]);
    case Opcode::xor_: return b_.CreateXor(x[0], x[1]);
    case Opcode::not_: return b_.CreateNot(x[0]);
    case Opcode::shl: return shift(llvm::Instruction::Shl);
    case Opcode::shr:
      if (!is_signed) return shift(llvm::Instruction::LShr);
      return b_.CreateAShr(x[0], b_.CreateBinaryIntrinsic(intrinsic::umin, x[1], number(x[1], width - 1)));
    case Opcode::popcount: return b_.CreateUnaryIntrinsic(intrinsic::ctpop, x[0]);
    case Opcode::countl_zero: return b_.CreateBinaryIntrinsic(intrinsic::ctlz, x[0], b_.getFalse());
    case Opcode::countr_zero: return b_.CreateBinaryIntrinsic(intrinsic::cttz, x[0], b_.getFalse());
    case Opcode::eq: return b_.CreateICmpEQ(x[0], x[1]);
    case Opcode::ne: return b_.CreateICmpNE(x[0], x[1]);
    case Opcode::lt: return is_signed ? b_.CreateICmpSLT(x[0], x[1]) : b_.CreateICmpULT(x[0], x[1]);
    case Opcode::le: return is_signed ? b_.CreateICmpSLE(x[0], x[1]) : b_.CreateICmpULE(x[0], x[1]);
    case Opcode::wrap: return is_signed ? wrap(b_, x[0], x[1]) : divide(b_, Opcode::floor_mod, false, x[0], x[1]);
    case Opcode::mul_hi: {
      const auto doubled = [&](Value* v) {
        return b_.CreateIntCast(v, v->getType()->getWithNewBitWidth(2 * width), is_signed);
      };
      return b_.CreateTrunc(b_.CreateLShr(b_.CreateMul(doubled(x[0]), doubled(x[1])), width), x[0]->getType());
    }
    default: return divide(b_, code, is_signed, x[0], x[1]);
  }
}

Value* Elementwise::on_floats(Opcode code, std::span<Value* const> x) {
  const auto call = [&](intrinsic::ID id) { return b_.CreateIntrinsic(id, {x[0]->getType()}, {x.data(), x.size()}); };
  switch (code) {
    case Opcode::add: return b_.CreateFAdd(x[0], x[1]);
    case Opcode::sub: return b_.CreateFSub(x[0], x[1]);
    case Opcode::mul: return b_.CreateFMul(x[0], x[1]);
    case Opcode::div: return b_.CreateFDiv(x[0], x[1]);
    case Opcode::neg: return b_.CreateFNeg(x[0]);
    case Opcode::abs: return call(intrinsic::fabs);
    case Opcode::fma: return call(intrinsic::fma);
    case Opcode::minimum: return call(intrinsic::minimum);
    case Opcode::maximum: return call(intrinsic::maximum);
    case Opcode::fmin: return call(intrinsic::minimumnum);
    case Opcode::fmax: return call(intrinsic::maximumnum);
    case Opcode::copysign: return call(intrinsic::copysign);
    case Opcode::ldexp: return scale_by_power_of_two(b_, x[0], x[1]);
    case Opcode::floor: return call(intrinsic::floor);
    case Opcode::ceil: return call(intrinsic::ceil);
    case Opcode::round: return call(intrinsic::roundeven);
    case Opcode::trunc: return call(intrinsic::trunc);
    case Opcode::sqrt: return call(intrinsic::sqrt);
    case Opcode::sigmoid: return sigmoid(x[0]);
    case Opcode::eq: return b_.CreateFCmpOEQ(x[0], x[1]);
    case Opcode::ne: return b_.CreateFCmpUNE(x[0], x[1]);
    case Opcode::lt: return b_.CreateFCmpOLT(x[0], x[1]);
    case Opcode::le: return b_.CreateFCmpOLE(x[0], x[1]);
    default: return math(code, x);
  }
}

// The exponential's argument is never positive, so it cannot overflow where the result is merely tiny.
Value* Elementwise::sigmoid(Value* x) {
  Value* one = llvm::ConstantFP::get(x->getType(), 1);
  Value* small = math(Opcode::exp, std::array{b_.CreateFNeg(magnitude(b_, x))});
  Value* is_negative = b_.CreateFCmpOLT(x, llvm::Constant::getNullValue(x->getType()));
  return moderate_quotient(b_.CreateSelect(is_negative, small, one), b_.CreateFAdd(small, one));
}

Value* Elementwise::moderate_quotient(Value* x, Value* y) { return b_.CreateFDiv(x, y); }

Value* Elementwise::cast(Value* x, ElementType from, ElementType to) {
  if (from == to) return x;
  if (is_narrow_float(from)) return cast(widen(x, from), ElementType::f32, to);
  if (is_narrow_float(to)) {
    return narrow(from == ElementType::f64 ? to_float_rounding_to_odd(b_, x) : cast(x, from, ElementType::f32), to);
  }
  if (to == ElementType::tf32) {
    x = cast(x, from, ElementType::f32);
    Value* bits = bits_of_float(b_, x);
    // A NaN must keep a bit that survives the truncation.
    bits = b_.CreateSelect(b_.CreateFCmpUNO(x, x), b_.CreateOr(bits, 0x0040'0000), bits);
    return float_of_bits(b_, b_.CreateAnd(bits, 0xFFFF'E000));
  }
  llvm::Type* result = shaped(type(to), x);
  if (to == ElementType::boolean) {
    return is_float(from) ? b_.CreateFCmpUNE(x, llvm::Constant::getNullValue(x->getType())) : b_.CreateIsNotNull(x);
  }
  if (is_float(from) && is_float(to)) return b_.CreateFPCast(x, result);
  if (is_float(from)) {
    return b_.CreateIntrinsic(is_signed(to) ? intrinsic::fptosi_sat : intrinsic::fptoui_sat, {result, x->getType()},
                              {x});
  }
  if (is_float(to)) return is_signed(from) ? b_.CreateSIToFP(x, result) : b_.CreateUIToFP(x, result);
  return b_.CreateIntCast(x, result, is_signed(from));
}

Value* Elementwise::widen(Value* x, ElementType from) {
  Value* bits = b_.CreateZExt(x, shaped(b_.getInt32Ty(), x));
  if (from == ElementType::bf16) return float_of_bits(b_, b_.CreateShl(bits, 16));
  const detail::FloatFormat format = format_of(from);
  Value* fields = b_.CreateAnd(bits, format.sign() - 1);
  Value* moved = b_.CreateShl(fields, 23 - format.mantissa_bits);
  Value* normal = b_.CreateAdd(moved, number(bits, (127 - format.bias()) << 23));
  Value* units = b_.CreateSIToFP(fields, shaped(b_.getFloatTy(), x));
  Value* unit = llvm::ConstantFP::get(units->getType(), std::ldexp(1.0, 1 - format.bias() - format.mantissa_bits));
  Value* is_subnormal = b_.CreateICmpULT(fields, number(bits, 1 << format.mantissa_bits));
  Value* finite = b_.CreateSelect(is_subnormal, bits_of_float(b_, b_.CreateFMul(units, unit)), normal);
  Value* result = b_.CreateSelect(b_.CreateICmpUGT(fields, number(bits, format.greatest())),
                                  b_.CreateOr(moved, 0x7F80'0000), finite);
  return float_of_bits(b_, b_.CreateOr(result, b_.CreateShl(b_.CreateXor(bits, fields), 32 - ir::bits_of(from))));
}

Value* Elementwise::narrow(Value* x, ElementType to) {
  const detail::FloatFormat format = format_of(to);
  const int dropped = 23 - format.mantissa_bits;
  Value* bits = bits_of_float(b_, x);
  Value* fields = b_.CreateAnd(bits, 0x7FFF'FFFF);
  Value* rebiased = b_.CreateSub(fields, number(bits, (127 - format.bias()) << 23));
  Value* nudge =
      b_.CreateAdd(b_.CreateAnd(b_.CreateLShr(rebiased, dropped), 1), number(bits, (1 << (dropped - 1)) - 1));
  Value* result = b_.CreateLShr(b_.CreateAdd(rebiased, nudge), dropped);
  if (to != ElementType::bf16) {
    // Adding a float whose last place is the least subnormal lets the hardware do that rounding.
    Value* anchor = llvm::ConstantFP::get(x->getType(), std::ldexp(1.0, 1 - format.bias() + dropped));
    Value* subnormal =
        b_.CreateSub(bits_of_float(b_, b_.CreateFAdd(magnitude(b_, x), anchor)), bits_of_float(b_, anchor));
    const std::uint32_t limit = format.overflow == detail::Overflow::saturate ? format.greatest() : format.infinity();
    result = b_.CreateSelect(b_.CreateICmpULT(fields, number(bits, (128 - format.bias()) << 23)), subnormal,
                             b_.CreateBinaryIntrinsic(intrinsic::umin, result, number(bits, limit)));
  }
  result = b_.CreateSelect(b_.CreateFCmpUNO(x, x), number(bits, format.nan()), result);
  result = b_.CreateOr(result, b_.CreateLShr(b_.CreateXor(bits, fields), 32 - ir::bits_of(to)));
  return b_.CreateTrunc(result, shaped(type(to), x));
}

std::string printf_format(const ir::Op& print) {
  const std::vector<std::string> pieces = ir::split_format(print.text).value_or(std::vector<std::string>{});
  std::string format;
  for (std::size_t i = 0; i < pieces.size(); ++i) {
    for (const char c : pieces[i]) format += c == '%' ? "%%" : c == '\0' ? "\\0" : std::string(1, c);
    if (i == print.operands.size()) break;
    const ElementType type = print.operands[i]->type.element;
    format += is_float(type) ? "%g" : is_signed(type) ? "%lld" : "%llu";
  }
  return format + '\n';
}

}  // namespace tilery::codegen
