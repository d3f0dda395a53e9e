// What the GPU back end's passes share while they compile one kernel.
#pragma once

#include <string>
#include <vector>

#include "codegen/gpu/target.hpp"
#include "ir/builder.hpp"

namespace tilery::codegen::gpu {

using ir::Builder;
using ir::ElementType;
using ir::Layout;
using ir::Op;
using ir::Opcode;
using ir::Region;
using ir::Shape;
using ir::Type;
using ir::Value;
using ir::Values;
namespace trait = ir::trait;

inline constexpr int warp_size = 32;
inline constexpr std::size_t lane_digits = 5;

/// The choices that are made before any pass runs.
struct Schedule {
  /// That compute, in one block.
  int warps = 4;
  /// Blocks over which each tile is spread.
  int spread = 1;
  /// Slots for each load that feeds a product in a loop. With 1, nothing is loaded ahead.
  int stages = 1;
  /// A producer thread loads by TMA, and blocks persist.
  bool specialised = false;
  /// Accumulators may leave by TMA, which takes shared memory.
  bool staged_stores = false;

  [[nodiscard]] int threads() const { return warp_size * warps; }
};

struct Context {
  ir::Function function;
  Target target;
  Schedule schedule{};
  std::vector<std::string> remarks{};
  /// Whether blocks run in clusters of two, to share loads.
  bool paired = false;
  int shared_bytes = 0;
  /// For each thread, or 0 to leave it to the assembler.
  int register_limit = 0;

  /// Each remark is kept once.
  void remark(const Op& op, const std::string& text);
};

/// Decides from the kernel's tiles and dataflow, and from its hints.
Schedule choose_schedule(Context& context);

/// Changes a schedule to one that needs less shared memory, if there is one.
bool economise(Schedule& schedule, const ir::Hints& hints);

}  // namespace tilery::codegen::gpu
