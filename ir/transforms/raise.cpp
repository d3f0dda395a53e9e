#include "ir/transforms/raise.hpp"

#include <algorithm>
#include <ranges>
#include <unordered_set>

namespace tilery::ir {

bool raise(Region& region, const Op& op, const Op& place, const std::function<bool(const Op&)>& may_move) {
  const auto first = std::ranges::find(region.ops, &place);
  const std::ranges::subrange passed(first, std::find(first, region.ops.end(), &op) + 1);
  std::unordered_set<const Op*> needed = {&op};
  for (const Op* each : std::views::reverse(passed)) {
    if (!needed.contains(each)) continue;
    if (each != &op && (each == &place || !each->regions.empty() || !may_move(*each))) return false;
    for (const Value* operand : each->operands) needed.insert(operand->producer());
  }
  std::ranges::stable_partition(passed, [&](const Op* each) { return needed.contains(each); });
  return true;
}

}  // namespace tilery::ir
