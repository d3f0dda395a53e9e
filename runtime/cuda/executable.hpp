// Carries out a `LaunchPlan` on a GPU.
#pragma once

#include <memory>
#include <span>
#include <string>

#include "runtime/backend.hpp"

namespace tilery::runtime::cuda {

/// Throws if the plan needs more than the device has.
std::shared_ptr<Executable> load(Device device, const std::string& ptx, const LaunchPlan& plan,
                                 std::span<const detail::Parameter> parameters);

}  // namespace tilery::runtime::cuda
