// How many registers tiles take.
#pragma once

#include "codegen/gpu/analysis/dataflow.hpp"
#include "codegen/gpu/target/context.hpp"
#include "ir/analysis/uses.hpp"

namespace tilery::codegen::gpu {

/// A tile of this many 32-bit elements takes half of a multiprocessor's registers, and its result the other half.
inline constexpr std::int64_t most_block_elements = multiprocessor_registers / 2;

/// A tile and its result, at 64 elements each, fill the 128 registers that a thread has in a block of 16 warps.
inline constexpr std::int64_t large_share = 64;

/// The least power of two such that that many parts of `each` cover `total`, within bounds.
int parts(std::int64_t total, std::int64_t each, int least, int most);
/// Enough warps that a thread's share of `total` is at most `each`, but no more than `most`.
inline int warps_for(std::int64_t total, std::int64_t each, int most) {
  return parts(total, warp_size * each, 1, most);
}

/// Whether a product's operand is small enough to stay in registers through a loop: 32 in each thread.
inline bool is_worth_registers(const Type& operand, const Schedule& schedule) {
  return operand.bytes() <= 128L * schedule.threads();
}

/// The 32-bit registers that each thread needs for a tile with a layout.
std::int64_t registers_of(const Type& type);

/// Positions, masks and broadcasts only repeat registers, or are computed one element at a time.
bool is_made_where_used(const Value* x, int depth = 0);
/// The registers that a tile with a layout takes for as long as it lives.
std::int64_t registers_held(const Value* x);
/// The tiles that are never whole in registers, such as a bias by position: cheap steps from what is made where it is
/// used, each of which serves only the next.
ValueSet fleeting_tiles(const Region& region, const ir::Uses& uses);

using Weight = std::function<std::int64_t(const Value*)>;
/// The most that a region's tiles take at one time. Temporaries and scalars come on top. With `only`, that is just
/// before operations of one kind.
std::int64_t peak_registers(const Region& region, const Weight& weight = registers_held,
                            std::optional<Opcode> only = std::nullopt);

/// What the producers of a specialised kernel cannot do without, and so what the others can never have.
int least_producer_registers(const ir::Function& function);

}  // namespace tilery::codegen::gpu
