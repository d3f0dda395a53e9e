#include "codegen/gpu/compile.hpp"

#include <fmt/format.h>

#include "codegen/gpu/emit/emitter.hpp"
#include "codegen/gpu/ptx/routines.hpp"
#include "codegen/gpu/ptx/workarounds.hpp"
#include "codegen/gpu/remarks.hpp"

namespace tilery::codegen::gpu {
namespace {

// The code is already unrolled, and the assembler optimises it again, so a light pipeline loses nothing.
constexpr std::string_view llvm_pipeline =
    "function(sroa,early-cse),always-inline,nvvm-reflect,"
    "function(sroa,instcombine<no-verify-fixpoint>,simplifycfg,early-cse,adce),globaldce";

}  // namespace

Artifact compile(ir::Function function, const Target& target, const Observer& observer, const Selection& selection) {
  Context context{std::move(function), target};
  lower(context, observer, selection);
  remark_on_result(context);
  Module module("nvptx64-nvidia-cuda", target.name, fmt::format("+ptx{}", target.ptx_version));
  LaunchPlan plan = emit(context, module);
  module.optimise(llvm_pipeline);
  separate_merged_predicates(module.llvm());
  if (observer.llvm_ir) observer.llvm_ir(module.text());
  const std::string ptx = splice_routines(module.emit(), context.function.routines);
  return {avoid_assembler_faults(ptx), std::move(plan), std::move(context.remarks)};
}

}  // namespace tilery::codegen::gpu
