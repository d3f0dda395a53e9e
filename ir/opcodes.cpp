#include "ir/opcodes.hpp"

#include <algorithm>
#include <array>

namespace tilery::ir {
namespace {

using namespace trait;

// C++ keywords carry a trailing underscore in the table.
constexpr std::string_view bare(std::string_view name) { return name.substr(0, name.find_last_not_of('_') + 1); }

constexpr std::array table = {
#define OP(name, traits, domain, operands, attributes) \
  OpcodeInfo{bare(#name), traits, Domain::domain, operands, attributes},
#include "ir/opcodes.def"
#undef OP
};

}  // namespace

bool contains(Domain domain, ElementType type) {
  switch (domain) {
    case Domain::any: return true;
    case Domain::computable: return !is_storage_only(type);
    case Domain::number: return !is_storage_only(type) && type != ElementType::boolean;
    case Domain::real: return !is_storage_only(type) && is_float(type);
    case Domain::integer: return is_integer(type);
    case Domain::bits: return !is_float(type);
  }
  return false;
}

const OpcodeInfo& info(Opcode code) { return table[static_cast<std::size_t>(code)]; }

std::optional<Opcode> find_opcode(std::string_view name) {
  const auto* found = std::ranges::find(table, name, &OpcodeInfo::name);
  if (found == table.end()) return std::nullopt;
  return static_cast<Opcode>(found - table.begin());
}

Names::Names(std::string_view list) {
  while (!list.empty()) {
    const std::string_view name = list.substr(0, list.find(' '));
    list.remove_prefix(std::min(list.size(), name.size() + 1));
    if (name.ends_with("...")) {
      rest = name.substr(0, name.size() - 3);
    } else {
      fixed.push_back(name);
    }
  }
}

bool Names::admits(std::size_t count) const { return rest.empty() ? count == fixed.size() : count >= fixed.size(); }

}  // namespace tilery::ir
