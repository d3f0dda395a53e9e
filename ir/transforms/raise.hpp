// Moves an operation to an earlier place in its region.
#pragma once

#include <functional>

#include "ir/core/function.hpp"

namespace tilery::ir {

/// Puts `op` just before `place`, after the operations between them that it needs. Does nothing, and returns false,
/// unless each of those has no region and satisfies `may_move`.
bool raise(Region& region, const Op& op, const Op& place, const std::function<bool(const Op&)>& may_move);

}  // namespace tilery::ir
