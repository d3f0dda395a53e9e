#pragma once

#include <string>

#include "runtime/backend.hpp"
#include "runtime/cuda/api.hpp"

namespace tilery::runtime::cuda {

/// One function, assembled from PTX and loaded in one context.
struct Module {
  /// Throws with the assembler's log if the driver refuses the text.
  Module(Handle context, const std::string& ptx, const std::string& entry);

  Owner library;
  Handle function = nullptr;
};

}  // namespace tilery::runtime::cuda
