// Makes a CPU object runnable, with LLVM's ORC.
#pragma once

#include <memory>
#include <string>

#include "runtime/abi.hpp"

namespace tilery::jit {

struct LinkedObject {
  runtime::CpuEntry entry = nullptr;
  /// The code stays mapped while this lives.
  std::shared_ptr<void> owner;
};

/// The object may call the C, math and compiler-support libraries.
LinkedObject link(const std::string& object, const std::string& entry);

}  // namespace tilery::jit
