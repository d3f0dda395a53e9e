#pragma once

#include <cstddef>
#include <string_view>
#include <vector>

#include "tests/simulator/ptx/numbers.hpp"

namespace tilery::simulator {

/// A cursor over the words, strings and punctuation of a PTX text. A word keeps its dots: `ld.global.b32`.
class Tokens {
 public:
  explicit Tokens(std::string_view text);

  [[nodiscard]] bool done() const { return position_ >= tokens_.size(); }
  /// Empty past the end.
  [[nodiscard]] std::string_view peek(std::size_t ahead = 0) const;
  /// Of the last token taken.
  [[nodiscard]] int line() const;
  [[nodiscard]] bool at_number() const;

  std::string_view take();
  bool accept(std::string_view text);
  void expect(std::string_view text);
  /// An integer, or the bits of a float written in hexadecimal.
  Word take_number();
  /// Drops what remains of the last token's line.
  void skip_line();
  /// Drops everything up to the next `{`, and the balanced group that it opens.
  void skip_braces();

  [[nodiscard]] std::size_t position() const { return position_; }
  void seek(std::size_t position) { position_ = position; }

 private:
  struct Token {
    std::string_view text;
    int line;
  };

  std::vector<Token> tokens_;
  std::size_t position_ = 0;
};

}  // namespace tilery::simulator
