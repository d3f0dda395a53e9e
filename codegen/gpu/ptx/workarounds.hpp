// Faults of the assembler, and the rewriting that avoids them.
#pragma once

#include <string>
#include <string_view>

namespace llvm {
class Module;
}  // namespace llvm

namespace tilery::codegen::gpu {

/// Gives the predicate that a loop or a branch merges a register of its own, written only on the way there. The
/// assembler may turn `x + selp(1, 0, p)` into an addition under `p`, at a place where `p` has been written again.
void separate_merged_predicates(llvm::Module& module);

/// Rewrites the instructions that the assembler is known to get wrong. This is done on the text, because LLVM makes
/// them out of many other forms as late as instruction selection.
std::string avoid_assembler_faults(std::string_view ptx);

}  // namespace tilery::codegen::gpu
