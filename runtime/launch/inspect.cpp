#include <tilery/inspect.hpp>

#include "runtime/cuda/spills.hpp"
#include "runtime/launch/variant.hpp"
#include "runtime/thread_state.hpp"
#include "support/support.hpp"

namespace tilery {
namespace {

using runtime::Text;

runtime::Program& program_of(const std::shared_ptr<runtime::Variant>& variant) {
  if (variant == nullptr) fail("this kernel is empty; assign it the result of compile()");
  return variant->program();
}

class Hook final : public runtime::Watcher {
 public:
  explicit Hook(std::function<void(const LaunchInfo&)> callback) : callback_(std::move(callback)) {}

  void launching(runtime::Variant& variant, const Grid& grid) override {
    LaunchInfo launch{{}, grid, variant.device()};
    detail::Internals::variant(launch) = variant.shared_from_this();
    if (callback_) callback_(launch);
  }

 private:
  std::function<void(const LaunchInfo&)> callback_;
};

}  // namespace

std::string CompiledKernel::name() const { return program_of(variant_).name(); }
std::string CompiledKernel::ir() const { return program_of(variant_).text(Text::ir); }
std::string CompiledKernel::llvm_ir() const { return program_of(variant_).text(Text::llvm_ir); }
std::string CompiledKernel::ptx() const { return program_of(variant_).text(Text::ptx); }
std::string CompiledKernel::sass() const { return program_of(variant_).text(Text::sass); }

Resources CompiledKernel::resources() const {
  Resources found = program_of(variant_).resources(variant_->device());
  if (found.spilled_bytes > 0) found.spilled_bytes = runtime::cuda::spilled_bytes(ptx(), found.spilled_bytes);
  return found;
}

// Only the assembler knows what it spills.
std::string CompiledKernel::remarks() const {
  const std::string text = program_of(variant_).text(Text::remarks);
  const int spilled = program_of(variant_).plan().threads > 0 ? resources().spilled_bytes : 0;
  return spilled <= 0
             ? text
             : fmt::format("{}a thread spills up to {} bytes to local memory; smaller tiles need fewer registers\n",
                           text, spilled);
}

LaunchHook::LaunchHook(std::function<void(const LaunchInfo&)> callback)
    : watcher_(std::make_unique<Hook>(std::move(callback))) {}

LaunchHook::~LaunchHook() = default;

}  // namespace tilery
