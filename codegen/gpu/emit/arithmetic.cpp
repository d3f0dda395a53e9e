#include "codegen/gpu/emit/arithmetic.hpp"

#include <fmt/format.h>

#include <bit>
#include <numbers>

namespace tilery::codegen::gpu {

std::string ptx_name(ElementType type) {
  switch (type) {
    case ElementType::f8e4m3: return "e4m3";
    case ElementType::f8e5m2: return "e5m2";
    case ElementType::bf16: return "bf16";
    case ElementType::tf32: return "tf32";
    default: return fmt::format("{}{}", is_float(type) ? 'f' : is_signed(type) ? 's' : 'u', bits_of(type));
  }
}

Reg Arithmetic::instruction(Reg like, std::string_view text, const std::vector<Ptx::Argument>& arguments) {
  return code_.ptx({.results = {like}, .pure = true}, text, arguments)[0];
}

Reg Arithmetic::operator()(Opcode code, ElementType from, ElementType to, const Regs& operands) {
  if (from == ElementType::f32) {
    if (const auto rough = approximate(code, operands)) return *rough;
    // The hardware saturates, and gives 0 for NaN, just as the language does.
    if (code == Opcode::cast && is_integer(to) && size_of(to) == 4)
      return instruction(zero(to), "cvt.rzi.?.f32 #, ?;", {ptx_name(to), operands[0]});
  }
  std::vector<llvm::Value*> values;
  for (const Reg x : operands) values.push_back(x.value);
  return {&code_, apply(code, from, to, values)};
}

std::optional<Reg> Arithmetic::approximate(Opcode code, const Regs& x) {
  if (!context_.function.hints.fast_math) return std::nullopt;
  const auto unit = [&](const char* name, Reg operand) {
    return instruction(operand, "?.approx.ftz.f32 #, ?;", {name, operand});
  };
  const auto times = [&](Reg a, Reg b) { return (*this)(Opcode::mul, ElementType::f32, {a, b}); };
  switch (code) {
    case Opcode::exp: return unit("ex2", times(x[0], code_.f32(std::numbers::log2e_v<float>)));
    case Opcode::exp2: return unit("ex2", x[0]);
    case Opcode::log: return times(unit("lg2", x[0]), code_.f32(std::numbers::ln2_v<float>));
    case Opcode::log2: return unit("lg2", x[0]);
    case Opcode::sqrt: return unit("sqrt", x[0]);
    case Opcode::rsqrt: return unit("rsqrt", x[0]);
    case Opcode::sin: return unit("sin", x[0]);
    case Opcode::cos: return unit("cos", x[0]);
    case Opcode::tanh: return instruction(x[0], "tanh.approx.f32 #, ?;", {x[0]});
    case Opcode::sigmoid:
      return rough_reciprocal(
          (*this)(Opcode::add, ElementType::f32,
                  {unit("ex2", times(x[0], code_.f32(-std::numbers::log2e_v<float>))), code_.f32(1)}));
    case Opcode::div: return times(x[0], rough_reciprocal(x[1]));
    default: return std::nullopt;
  }
}

// 2^n 2^f, where n is whole and within the normal exponents, and the hardware's power of two takes the rest. Adding a
// large number rounds n into the low bits, from where a shift makes it an exponent.
Reg Arithmetic::exponential(Reg x) {
  constexpr float octaves = 252;
  constexpr float rounder = 0x1.8p23F;
  constexpr float high = std::numbers::log2e_v<float>;
  constexpr auto low = static_cast<float>(std::numbers::log2e - high);
  const auto fma = [&](Reg a, float b, Reg c) { return (*this)(Opcode::fma, ElementType::f32, {a, code_.f32(b), c}); };
  const auto literal = [](float number) { return fmt::format("0f{:08X}", std::bit_cast<std::uint32_t>(number)); };
  const Reg share = instruction(x, "fma.rn.sat.f32 #, ?, ?, ?;", {x, literal(high / octaves), literal(0.5F)});
  const Reg biased = instruction(x, "fma.rm.f32 #, ?, ?, ?;", {share, literal(octaves), literal(rounder + 1)});
  const Reg minus_n = (*this)(Opcode::sub, ElementType::f32, {code_.f32(rounder + 127), biased});
  const Reg rest = instruction(x, "ex2.approx.ftz.f32 #, ?;", {fma(x, low, fma(x, high, minus_n))});
  return (*this)(Opcode::mul, ElementType::f32, {rest, (biased.as_integer() * (1 << 23)).as(x)});
}

Reg Arithmetic::library(Opcode code, const Regs& x) {
  return code_.call(
      fmt::format("__nv_{}{}", code == Opcode::rem ? "fmod" : info(code).name, x[0].bits() == 32 ? "f" : ""), x);
}

// Near its negative zeros the library's is a difference of large logarithms, and was off by up to 33 units of 1. Below
// -24, no number is close enough to a pole to be near one of them.
Reg Arithmetic::log_gamma(Reg x) {
  const ElementType type = x.bits() == 32 ? ElementType::f32 : ElementType::f64;
  const auto is_below = [&](Reg a, Reg b) { return (*this)(Opcode::lt, type, ElementType::boolean, {a, b}); };
  const Reg among_zeros = is_below(number(ir::Number::real(type, -24)), x) &
                          is_below(x, number(ir::Number::real(type, -2))) &
                          is_below((*this)(Opcode::floor, type, {x}), x);
  const auto from_gamma = [&] {
    return Regs{library(Opcode::log, {(*this)(Opcode::abs, type, {library(Opcode::tgamma, {x})})})};
  };
  return code_.branch(among_zeros, from_gamma, [&] { return Regs{library(Opcode::lgamma, {x})}; })[0];
}

llvm::Value* Arithmetic::math(Opcode code, std::span<llvm::Value* const> operands) {
  Regs x;
  for (llvm::Value* value : operands) x.push_back({&code_, value});
  const bool single = x[0].bits() == 32;
  if (const auto rough = single ? approximate(code, x) : std::nullopt) return rough->value;
  // Linking the library takes longer than all the rest of a small kernel, so the commonest do without it.
  if (single && code == Opcode::exp) return exponential(x[0]).value;
  if (single && code == Opcode::exp2) return instruction(x[0], "ex2.approx.f32 #, ?;", {x[0]}).value;
  return (code == Opcode::lgamma ? log_gamma(x[0]) : library(code, x)).value;
}

// One of Newton's steps, with none of the branches that an exact division takes.
llvm::Value* Arithmetic::moderate_quotient(llvm::Value* x, llvm::Value* y) {
  const Reg dividend{&code_, x};
  const Reg divisor{&code_, y};
  if (divisor.bits() == 64) return Elementwise::moderate_quotient(x, y);
  const auto single = [&](Opcode code, const Regs& operands) { return (*this)(code, ElementType::f32, operands); };
  const Reg reciprocal = rough_reciprocal(divisor);
  const Reg rough = single(Opcode::mul, {dividend, reciprocal});
  const Reg remainder = single(Opcode::fma, {single(Opcode::neg, {divisor}), rough, dividend});
  return single(Opcode::fma, {remainder, reciprocal, rough}).value;
}

llvm::Value* Arithmetic::widen(llvm::Value* x, ElementType from) {
  if (from == ElementType::bf16 || !converts(from)) return Elementwise::widen(x, from);
  Reg half{&code_, x};
  if (from != ElementType::f16)
    half = instruction(code_.i32(0), "cvt.rn.f16x2.?x2 #, ?;", {ptx_name(from), half.resized(16)}).resized(16);
  return instruction(code_.f32(0), "cvt.f32.f16 #, ?;", {half}).value;
}

llvm::Value* Arithmetic::narrow(llvm::Value* x, ElementType to) {
  const Reg single{&code_, x};
  if (size_of(to) == 2) return instruction(zero(to), "cvt.rn.?.f32 #, ?;", {ptx_name(to), single}).value;
  const auto pair = on_pair(Opcode::cast, ElementType::f32, to, {{single, single}});
  return pair ? (*pair)[0].value : Elementwise::narrow(x, to);
}

std::optional<Regs> Arithmetic::on_pair(Opcode code, ElementType from, ElementType to,
                                        const std::vector<Regs>& operands) {
  if (!is_float(to) || size_of(to) > 2 || !converts(to)) return std::nullopt;
  const auto unpacked = [&](Reg word) { return code_.unpack({word}, zero(to), 2); };
  if (code == Opcode::cast && from == ElementType::f32) {
    return unpacked(instruction(code_.integer(16 * size_of(to), 0), "cvt.rn?.?x2.f32 #, ?, ?;",
                                {size_of(to) == 1 ? ".satfinite" : "", ptx_name(to), operands[0][1], operands[0][0]}));
  }

  if (code == Opcode::cast && is_float(from) && size_of(from) == 1 && converts(from)) {
    const Reg halves =
        instruction(code_.i32(0), "cvt.rn.f16x2.?x2 #, ?;", {ptx_name(from), code_.pack(operands[0])[0]});
    const Regs pair = code_.unpack({halves}, zero(ElementType::f16), 2);
    return to == ElementType::f16 ? pair : on_pair(code, ElementType::f16, to, {pair});
  }
  if (code == Opcode::cast && is_float(from) && size_of(from) == 2) {
    const auto single = [&](Reg x) { return (*this)(Opcode::cast, from, ElementType::f32, {x}); };
    return on_pair(code, ElementType::f32, to, {{single(operands[0][0]), single(operands[0][1])}});
  }
  if (code == Opcode::where && operands[0][0] == operands[0][1])
    return unpacked(select(operands[0][0], code_.pack(operands[1])[0], code_.pack(operands[2])[0]));
  const bool has_all = to == ElementType::f16 || context_.target.has(Feature::bf16_arithmetic);
  std::string name;
  switch (code) {
    // Naming the rounding keeps the assembler from fusing these.
    case Opcode::add: name = has_all ? "add.rn" : ""; break;
    case Opcode::sub: name = has_all ? "sub.rn" : ""; break;
    case Opcode::mul: name = has_all ? "mul.rn" : ""; break;
    case Opcode::fma: name = "fma.rn"; break;
    case Opcode::minimum: name = "min.NaN"; break;
    case Opcode::maximum: name = "max.NaN"; break;
    case Opcode::fmin: name = "min"; break;
    case Opcode::fmax: name = "max"; break;
    default: break;
  }
  if (name.empty()) return std::nullopt;
  std::string text = fmt::format("{}.{}x2 #", name, ptx_name(to));
  std::vector<Ptx::Argument> words;
  for (const Regs& pair : operands) {
    words.emplace_back(code_.pack(pair)[0]);
    text += ", ?";
  }
  return unpacked(instruction(code_.i32(0), text + ";", words));
}

}  // namespace tilery::codegen::gpu
