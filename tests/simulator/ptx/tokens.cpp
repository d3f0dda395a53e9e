#include "tests/simulator/ptx/tokens.hpp"

#include <algorithm>
#include <charconv>

#include "tests/simulator/fault.hpp"

namespace tilery::simulator {
namespace {

bool is_digit(char c) { return c >= '0' && c <= '9'; }

bool is_word(char c) {
  return is_digit(c) || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_' || c == '$' || c == '%' ||
         c == '.';
}

/// The length of the token, comment or space that `text` starts with.
std::size_t length_of_first(std::string_view text) {
  if (text.starts_with("//")) return std::min(text.find('\n'), text.size());
  if (text.starts_with("/*")) return std::min(text.find("*/"), text.size() - 2) + 2;
  std::size_t end = 0;
  if (text[0] == '"') {
    for (end = 1; end < text.size() && text[end] != '"';) end += text[end] == '\\' ? 2 : 1;
    return std::min(end + 1, text.size());
  }
  while (end < text.size() && (is_word(text[end]) || text.substr(end, 2) == "::")) end += text[end] == ':' ? 2 : 1;
  return std::max<std::size_t>(end, 1);
}

}  // namespace

Tokens::Tokens(std::string_view text) {
  for (int line = 1; !text.empty();) {
    const std::string_view token = text.substr(0, length_of_first(text));
    if (token[0] > ' ' && !token.starts_with("//") && !token.starts_with("/*")) tokens_.push_back({token, line});
    line += static_cast<int>(std::ranges::count(token, '\n'));
    text.remove_prefix(token.size());
  }
}

std::string_view Tokens::peek(std::size_t ahead) const {
  return position_ + ahead < tokens_.size() ? tokens_[position_ + ahead].text : std::string_view();
}

int Tokens::line() const { return position_ == 0 ? 1 : tokens_[position_ - 1].line; }

bool Tokens::at_number() const { return !done() && (is_digit(peek()[0]) || peek() == "-" || peek() == "~"); }

std::string_view Tokens::take() {
  if (done()) fail("the text ends too early");
  return tokens_[position_++].text;
}

bool Tokens::accept(std::string_view text) {
  if (peek() != text) return false;
  ++position_;
  return true;
}

void Tokens::expect(std::string_view text) {
  if (const std::string_view found = take(); found != text) fail("expected `{}`, found `{}`", text, found);
}

Word Tokens::take_number() {
  if (accept("-")) return -take_number();
  if (accept("~")) return ~take_number();
  const std::string_view token = take();
  std::string_view digits = token;
  if (digits.ends_with('U')) digits.remove_suffix(1);
  int base = 10;
  if (digits.size() > 2 && digits[0] == '0' && !is_digit(digits[1])) {
    base = digits[1] == 'b' ? 2 : 16;
    digits.remove_prefix(2);
  }
  Word value = 0;
  const auto [end, error] = std::from_chars(digits.begin(), digits.end(), value, base);
  if (error != std::errc() || end != digits.end()) fail("`{}` is not an integer or a hexadecimal float", token);
  return value;
}

void Tokens::skip_line() {
  for (const int current = line(); !done() && tokens_[position_].line == current;) ++position_;
}

void Tokens::skip_braces() {
  while (take() != "{") {
  }
  for (int depth = 1; depth > 0;) {
    const std::string_view token = take();
    depth += static_cast<int>(token == "{") - static_cast<int>(token == "}");
  }
}

}  // namespace tilery::simulator
