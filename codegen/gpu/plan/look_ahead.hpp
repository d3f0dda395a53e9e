// Chooses which small loads the computing warps start in an earlier trip of their loop.
#pragma once

#include "codegen/gpu/analysis/operands.hpp"

namespace tilery::codegen::gpu {

inline std::int64_t bytes_of(const Op* load) { return load->result()->type.bytes(); }

/// One trip early, as far as the 16 registers go that each thread can spare.
void load_small_ahead(const Loads& loads, const std::vector<Op*>& candidates, const Schedule& schedule,
                      bool (*suits)(const Op& loop));

void look_ahead_without_products(Context& context);

}  // namespace tilery::codegen::gpu
