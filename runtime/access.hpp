#pragma once

#include <utility>

#include <tilery/graph.hpp>
#include <tilery/kernel.hpp>
#include <tilery/stream.hpp>

namespace tilery::detail {

/// The library's way into the public handles, each of which names it as a friend.
struct Access {
  static constexpr Device device(int index) { return Device(index); }

  static Stream stream(Device device, void* native = nullptr, std::shared_ptr<void> owner = {}) {
    Stream result;
    result.device_ = device.index();
    result.native_ = native;
    result.owner_ = std::move(owner);
    return result;
  }

  /// Whether it is a particular stream, and not `Stream{}`. Only then do the next three apply.
  static bool is_named(const Stream& stream) { return stream.device_ != Stream::whichever_is_current; }
  static Device device(const Stream& stream) { return Device(stream.device_); }
  static void* native(const Stream& stream) { return stream.native_; }
  static const std::shared_ptr<void>& owner(const Stream& stream) { return stream.owner_; }

  /// Of an `Event`, a `Graph` or a `CudaKernel`.
  static auto& state(auto& handle) { return handle.state_; }
  static auto& variant(CompiledKernel& kernel) { return kernel.variant_; }
  static auto& hoisted(AnyKernel& kernel) { return kernel.hoisted_; }
  static auto& binding(BoundKernel& kernel) { return kernel.binding_; }
};

}  // namespace tilery::detail
