#include <algorithm>
#include <charconv>
#include <cstring>

#include "tests/simulator/fault.hpp"
#include "tests/simulator/ptx/declarations.hpp"

namespace tilery::simulator {
namespace {

std::string quote_line(std::span<const std::string_view> lines, int line) {
  std::string text;
  for (const char c : lines[line - 1]) {
    const bool space = c <= ' ';
    if (!space || (!text.empty() && text.back() != ' ')) text += space ? ' ' : c;
  }
  constexpr std::size_t longest = 120;
  if (text.size() > longest) text = text.substr(0, longest) + "...";
  return fmt::format("line {} (`{}`)", line, text);
}

void parse_parameters(Tokens& tokens, Function& function) {
  if (!tokens.accept("(")) return;
  while (!tokens.accept(")")) {
    tokens.expect(".param");
    function.parameters.push_back(Variable::parse(tokens));
    tokens.accept(",");
  }
}

std::string_view parse_function(Tokens& tokens, Declarations& declarations) {
  Function function;
  parse_parameters(tokens, function);
  const std::string_view name = tokens.take();
  parse_parameters(tokens, function);
  tokens.accept(".noreturn");
  if (tokens.accept(";")) return name;
  function.body = tokens.position();
  tokens.skip_braces();
  declarations.functions[name] = std::move(function);
  return name;
}

void parse_global(Tokens& tokens, Declarations& declarations, const Module::PlaceGlobal& place_global) {
  const Variable variable = Variable::parse(tokens);
  std::vector<std::byte> contents(variable.bytes);
  if (tokens.accept("=")) {
    tokens.accept("{");
    std::size_t offset = 0;
    do {
      const Word value = tokens.take_number();
      contents.resize(std::max(contents.size(), offset + variable.type.bytes()));
      std::memcpy(&contents[offset], &value, variable.type.bytes());
      offset += variable.type.bytes();
    } while (tokens.accept(","));
    tokens.accept("}");
  }
  tokens.expect(";");
  declarations.addresses[variable.name] = place_global(contents);
}

void parse_shared(Tokens& tokens, Declarations& declarations) {
  const Variable variable = Variable::parse(tokens);
  tokens.expect(";");
  if (variable.bytes == 0) {
    declarations.dynamic_shared.push_back(variable.name);
  } else {
    declarations.addresses[variable.name] = shared_base + variable.place(declarations.static_shared_bytes);
  }
}

}  // namespace

Variable Variable::parse(Tokens& tokens) {
  Variable variable;
  bool is_pointer = false;
  while (tokens.peek().starts_with('.')) {
    const std::string_view word = tokens.take().substr(1);
    if (word == "align") {
      const Word alignment = tokens.take_number();
      if (!is_pointer) variable.alignment = alignment;
    } else if (word == "ptr" || word == "global") {
      is_pointer = true;
    } else if (const auto type = Type::named(word)) {
      variable.type = *type;
    } else {
      fail("unknown qualifier `.{}`", word);
    }
  }
  variable.name = tokens.take();
  variable.bytes = variable.type.bytes();
  variable.alignment = std::max(variable.alignment, variable.bytes);
  if (tokens.accept("[")) {
    variable.bytes *= tokens.peek() == "]" ? 0 : tokens.take_number();
    tokens.expect("]");
  }
  return variable;
}

std::size_t Variable::place(std::size_t& size) const {
  const std::size_t offset = (size + alignment - 1) / alignment * alignment;
  size = offset + bytes;
  return offset;
}

std::string Kernel::describe(int pc) const { return quote_line(lines, code[pc].line); }

Module::Module(std::string ptx, const PlaceGlobal& place_global) : text(std::move(ptx)) {
  for (std::size_t start = 0; start <= text.size(); start += lines.back().size() + 1) {
    lines.push_back(std::string_view(text).substr(start, text.find('\n', start) - start));
  }
  Tokens tokens(text);
  Declarations declarations;
  std::vector<std::string_view> entries;
  try {
    while (!tokens.done()) {
      const std::string_view word = tokens.take();
      if (word == ".version" || word == ".address_size" || word == ".file") {
        tokens.skip_line();
      } else if (word == ".target") {
        const std::string_view name = tokens.take();
        if (!name.starts_with("sm_")) fail("unknown target");
        std::from_chars(name.begin() + 3, name.end(), capability);
        exact_capability = name.ends_with('a');
        tokens.skip_line();
      } else if (word == ".section") {
        tokens.skip_braces();
      } else if (word == ".entry") {
        entries.push_back(parse_function(tokens, declarations));
      } else if (word == ".func") {
        parse_function(tokens, declarations);
      } else if (word == ".global") {
        parse_global(tokens, declarations, place_global);
      } else if (word == ".shared") {
        parse_shared(tokens, declarations);
      } else if (word != ".visible" && word != ".extern" && word != ".weak") {
        fail("unknown directive `{}`", word);
      }
    }
    if (capability == 0) fail("the module has no `.target`");
    for (const std::string_view name : entries) {
      const auto entry = declarations.functions.find(name);
      if (entry == declarations.functions.end()) continue;
      Kernel& kernel = kernels.emplace_back(parse_kernel(tokens, declarations, entry->second));
      kernel.name = name;
      kernel.lines = lines;
    }
  } catch (const Fault& fault) {
    fail("{}, at PTX {}", fault.what(), quote_line(lines, tokens.line()));
  }
}

}  // namespace tilery::simulator
