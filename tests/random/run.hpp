#pragma once

#include <string>

#include <tilery/device.hpp>

#include "tests/random/program.hpp"

namespace tilery::fuzz {

/// How a run differs from the program's unoptimised run on the CPU.
struct Disagreement {
  /// The same for failures that probably have one cause. Empty if all agree.
  std::string kind;
  std::string details;
  /// The compiler said that the kernel needs more shared memory or registers than the limits allow.
  bool is_refusal = false;
};

/// Runs the optimised program on the CPU, and on `device` too if that is a GPU.
Disagreement compare_runs(const Program& program, Device device);

}  // namespace tilery::fuzz
