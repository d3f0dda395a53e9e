#include "runtime/cuda/spills.hpp"

#include <algorithm>

#include "support/support.hpp"

namespace tilery::runtime::cuda {

int spilled_bytes(std::string_view ptx, int stack_bytes) {
  const std::size_t own = ptx.find("__local_depot");
  if (own == std::string_view::npos) return stack_bytes;
  const std::string_view size = ptx.substr(ptx.find('[', own) + 1);
  return std::max(0, stack_bytes - static_cast<int>(parse_count(size.substr(0, size.find(']'))).value_or(0)));
}

std::optional<std::string> with_all_registers(std::string_view ptx, ThreadResources given) {
  constexpr int most_registers = 255;
  // Less is a fair price for another resident block. This is 32 registers, the least that falling back to 32 can cost.
  constexpr int heavy_spill = 128;
  if (given.registers >= most_registers || spilled_bytes(ptx, given.stack_bytes) < heavy_spill) return std::nullopt;

  // A kernel in CUDA C++ does not fix its block's size, and one with a limit has not left the choice to the assembler.
  const std::size_t block_size = ptx.find("\n.reqntid ");
  if (block_size == std::string_view::npos || ptx.find("\n.maxnreg ") != std::string_view::npos) return std::nullopt;
  return std::string(ptx).insert(block_size, "\n.minnctapersm 1");
}

}  // namespace tilery::runtime::cuda
