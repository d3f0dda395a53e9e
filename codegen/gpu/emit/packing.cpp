// Narrow elements side by side in a word. Elements are computed one by one, so this looks for those that are bit fields
// of other words, and does their shifts and masks on the whole word at once.
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/PatternMatch.h>

#include <algorithm>
#include <utility>

#include "codegen/gpu/emit/thread_code.hpp"

namespace tilery::codegen::gpu {
namespace {

// Stands for (source >> shift & mask) ^ flipped.
struct Field {
  Reg source;
  int shift = 0;
  std::uint64_t mask = 0;
  std::uint64_t flipped = 0;
};

std::uint64_t ones(int bits) { return ~std::uint64_t{0} >> (64 - bits); }

Field field_of(Reg x) {
  namespace is = llvm::PatternMatch;
  llvm::Value* operand = nullptr;
  std::uint64_t number = 0;
  const auto matches = [&](auto pattern) { return is::match(x.value, pattern) && Reg{x.code, operand}.bits() <= 32; };
  const auto inner = [&] { return field_of({x.code, operand}); };
  const auto any = is::m_Value(operand);
  const auto constant = is::m_ConstantInt(number);
  const auto masked = [](Field field, std::uint64_t mask, std::uint64_t flipped = 0) {
    return Field{field.source, field.shift, field.mask & mask, (field.flipped & mask) ^ flipped};
  };
  if (matches(is::m_ZExt(any)) || matches(is::m_Trunc(any)) || matches(is::m_Select(is::m_One(), any, is::m_Value())))
    return masked(inner(), ones(x.bits()));
  if (matches(is::m_And(any, constant))) return masked(inner(), number);
  if (matches(is::m_Or(any, constant))) return masked(inner(), ~number, number);
  if (matches(is::m_Xor(any, constant))) return masked(inner(), ones(x.bits()), number);
  if (matches(is::m_LShr(any, constant)) && std::cmp_less(number, x.bits())) {
    const Field field = inner();
    if (field.shift + number < 32)
      return {field.source, field.shift + static_cast<int>(number), field.mask >> number, field.flipped >> number};
  }
  return {x, 0, ones(x.bits())};
}

Reg shifted(Reg x, int bits, int left) {
  x = x.resized(std::max(bits, x.bits()));
  return (left >= 0 ? x << x.like(left) : x >> x.like(-left)).resized(bits);
}

// A word that has each field in its place, and anything in the other bits; or nothing if that takes as long as to make
// the elements singly.
std::optional<Reg> gathered(const std::vector<Field>& fields, int width, int bits) {
  const Field& low = fields.front();
  bool is_one_piece = true;
  for (int i = 0; i < std::ssize(fields); ++i)
    is_one_piece = is_one_piece && fields[i].source == low.source && fields[i].shift == low.shift + i * width;
  if (is_one_piece) return shifted(low.source, bits, -low.shift);
  if (width != 16 || fields.size() != 2) return std::nullopt;

  const Field& high = fields.back();
  const Reg a = low.source.resized(32);
  if (high.source == low.source && low.shift == 0 && low.source.bits() <= width - high.shift)
    return a * (1 + (1 << (width - high.shift)));
  const int rest = low.shift % 8;
  const bool is_plain = low.mask == ones(width) && low.flipped == 0;
  if (is_plain || high.shift % 8 != rest || (low.mask | high.mask) << rest > ones(width)) return std::nullopt;
  const auto two_bytes = [](int first) { return first | (first + 1) % 8 << 4; };
  const std::int64_t selector = two_bytes(low.shift / 8) | two_bytes(4 + high.shift / 8) << 8;
  return shifted(
      a.code->ptx({.results = {a}, .pure = true}, "prmt.b32 #, ?, ?, ?;", {a, high.source.resized(32), selector})[0],
      bits, -rest);
}

Reg word_of(std::span<const Reg> elements, int width, int bits) {
  ThreadCode& code = *elements.front().code;
  std::vector<Field> fields;
  std::uint64_t mask = 0;
  std::uint64_t flipped = 0;
  for (std::size_t i = 0; i < elements.size() && width < bits; ++i) {
    fields.push_back(field_of(elements[i]));
    mask |= fields.back().mask << i * width;
    flipped |= fields.back().flipped << i * width;
  }
  if (const std::optional<Reg> word = fields.empty() ? std::nullopt : gathered(fields, width, bits)) {
    const Reg kept = word->like(static_cast<std::int64_t>(mask));
    const Reg flips = word->like(static_cast<std::int64_t>(flipped));
    if (flipped == 0) return mask == ones(bits) ? *word : *word & kept;
    if (bits < 32 || word->known()) return (*word & kept) ^ flips;
    // As two instructions, the assembler would give each its own immediate. 0x6A is (a & b) ^ c.
    return code.ptx({.results = {*word}, .pure = true}, "lop3.b32 #, ?, ?, ?, 0x6A;", {*word, kept, flips})[0];
  }
  Reg word = code.integer(bits, 0);
  for (int i = 0; i < std::ssize(elements); ++i) word = word | shifted(elements[i].as_integer(), bits, i * width);
  return word;
}

}  // namespace

Regs ThreadCode::pack(std::span<const Reg> elements) {
  const int width = std::max(8, elements[0].bits());
  const int bits = std::max(width, elements.size() * width <= 16 ? 16 : 32);
  const std::size_t each = bits / width;
  Regs words;
  for (std::size_t first = 0; first < elements.size(); first += each)
    words.push_back(word_of(elements.subspan(first, std::min(each, elements.size() - first)), width, bits));
  return words;
}

Regs ThreadCode::unpack(const Regs& words, Reg like, std::size_t count) {
  const int width = std::max(8, like.bits());
  const std::size_t each = words[0].bits() / width;
  Regs elements;
  for (std::size_t i = 0; i < count; ++i) {
    const Reg part = shifted(words[i / each], width, -static_cast<int>(i % each) * width);
    elements.push_back(like.bits() == 1 ? !equal(part, 0) : part.as(like));
  }
  return elements;
}

}  // namespace tilery::codegen::gpu
