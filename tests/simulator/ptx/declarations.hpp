// What a module declares outside its functions' bodies.
#pragma once

#include <cstddef>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "tests/simulator/ptx/program.hpp"
#include "tests/simulator/ptx/tokens.hpp"

namespace tilery::simulator {

struct Variable {
  std::string_view name;
  Type type;
  /// Zero for `name[]`.
  std::size_t bytes = 0;
  std::size_t alignment = 1;

  /// Reads what follows the state space, up to any initialiser.
  static Variable parse(Tokens& tokens);

  /// Puts the variable at the end of an area of `size` bytes, which grows, and returns its offset.
  std::size_t place(std::size_t& size) const;
};

struct Function {
  /// The results come first.
  std::vector<Variable> parameters;
  /// The position of the token after the parameters.
  std::size_t body = 0;
};

struct Declarations {
  std::unordered_map<std::string_view, Function> functions;
  std::unordered_map<std::string_view, Word> addresses;
  std::vector<std::string_view> dynamic_shared;
  std::size_t static_shared_bytes = 0;
};

/// Decodes an entry's directives and body, and the bodies of all that it calls.
Kernel parse_kernel(Tokens& tokens, const Declarations& declarations, const Function& entry);

}  // namespace tilery::simulator
