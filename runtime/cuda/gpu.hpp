// One GPU, through its primary context, which the CUDA runtime and PyTorch share.
#pragma once

#include <mutex>
#include <shared_mutex>

#include <tilery/vector.hpp>

#include "runtime/backend.hpp"
#include "runtime/cuda/driver.hpp"
#include "runtime/cuda/handle_pool.hpp"
#include "runtime/cuda/plumbing.hpp"

namespace tilery::runtime::cuda {

class Gpu final : public Backend {
 public:
  explicit Gpu(Device device);

  Owner allocate(std::size_t bytes, bool zeroed) override;
  Owner allocate_in_order(std::size_t bytes, const Queue& queue, Owner stream) override;
  void copy(const Queue& queue, const detail::AnyView& from, const detail::AnyView& to) override;
  void fill(const Queue& queue, const detail::AnyView& to, std::uint64_t bits) override;

  Owner create_stream() override { return streams_.take(); }
  bool is_capturing(const Queue& queue) override;
  void synchronize(const Queue& queue) override;
  void synchronize_all() override;

  Owner record_event(const Queue& queue) override;
  void wait_for_event(const Queue& queue, void* event) override;
  bool is_event_ready(void* event) override;
  void synchronize_event(void* event) override;
  std::chrono::duration<double> elapsed(void* start, void* end) override;

  std::unique_ptr<Recorder> begin_capture(void* stream) override;

  void* allocate_managed(std::size_t bytes);
  /// Waits for the device's pending work, as the driver does.
  void free(void* data) noexcept;
  void prefetch(const Queue& queue, const detail::ArraySummary& array, Device destination);
  void advise(const detail::ArraySummary& array, Advice advice, Device device);

  /// Where kernels record a failed check, allocated on first use.
  CheckFailure* failure_record();

  /// Counts our captures as they begin (+1) and end (-1), since waiting for the whole context would spoil them.
  void count_capture(int change);
  /// Unloads it now, or when our last capture ends. Under `compute-sanitizer`, unloading waits for the whole context.
  void unload(Owner library);

  [[nodiscard]] Device device() const { return device_; }
  [[nodiscard]] Handle context() const { return context_; }
  [[nodiscard]] Plumbing& plumbing() { return plumbing_; }

 private:
  [[nodiscard]] int attribute(DeviceAttribute which) const;
  void require_allocated(Result result, std::size_t bytes) const;
  Handle memory_pool();
  void free_in_order(void* data, Handle stream) noexcept;

  Device device_;
  int ordinal_;
  Handle context_;
  HandlePool streams_;
  HandlePool events_;
  Plumbing plumbing_;
  bool has_memory_pools_;
  bool can_migrate_;

  /// Guards what is made on first use.
  std::mutex mutex_;
  Handle memory_pool_ = nullptr;
  /// Only ever holds the zeroing of new tensors, so waiting for it is brief.
  Owner zeroing_stream_;

  std::shared_mutex capture_mutex_;
  int captures_ = 0;
  std::vector<Owner> to_unload_;
};

inline Gpu& gpu(Device device) { return static_cast<Gpu&>(backend(device)); }

/// The context must be current.
inline bool is_being_captured(Handle stream) {
  if (stream == nullptr) return false;
  CaptureStatus status = CaptureStatus::none;
  require(driver.cuStreamIsCapturing(stream, &status), "ask whether a stream is being captured");
  return status != CaptureStatus::none;
}

/// `CU_STREAM_LEGACY`, the other spelling of null.
inline Handle legacy_stream() { return std::bit_cast<Handle>(std::uintptr_t{1}); }

Device device_of_stream(Handle stream);

}  // namespace tilery::runtime::cuda
