// One GPU, through its primary context, which the CUDA runtime and PyTorch share.
#pragma once

#include <atomic>
#include <mutex>
#include <optional>
#include <shared_mutex>
#include <span>

#include <tilery/vector.hpp>

#include "abi/gpu_models.hpp"
#include "runtime/backend.hpp"
#include "runtime/cuda/builtin_kernels.hpp"
#include "runtime/cuda/driver.hpp"
#include "runtime/cuda/handle_pool.hpp"
#include "runtime/cuda/print_buffer.hpp"

namespace tilery::runtime::cuda {

class Gpu final : public Backend {
 public:
  explicit Gpu(Device device);

  MemoryInfo memory() override;
  Reports& allocate_reports() override;
  Owner allocate(std::size_t bytes, bool zeroed) override;
  Owner allocate_in_order(std::size_t bytes, const Queue& queue, Owner stream) override;
  void copy(const Queue& queue, const detail::AnyView& from, const detail::AnyView& to) override;
  void fill(const Queue& queue, const detail::AnyView& to, std::uint64_t bits) override;

  Owner create_stream() override { return streams_.take(); }
  Owner create_private_stream() override { return private_streams_.take(); }
  bool is_capturing(const Queue& queue) override;
  void synchronize(const Queue& queue) override;
  void synchronize_all() override;

  Owner record_event(const Queue& queue) override;
  void wait_for_event(const Queue& queue, void* event) override;
  bool is_event_ready(void* event) override;
  void synchronize_event(void* event) override;
  std::chrono::duration<double> elapsed(void* start, void* end) override;

  std::unique_ptr<Recorder> begin_capture(void* stream) override;

  void stamp(const Queue& queue, std::uint64_t tag) override;
  Stamps take_stamps() override;

  /// Waits for the work on every stream that Tilery knows of. Unlike `synchronize_all`, it spoils nobody's capture.
  void finish();
  void finish_quietly() noexcept;
  void note_borrowed_stream() { has_borrowed_streams_ = true; }

  /// Memory that the host and every GPU may use at any time. Freeing it does not wait.
  Owner allocate_unified(std::size_t bytes);
  /// The same, but it never leaves the host.
  Owner allocate_on_host(std::size_t bytes);
  /// Makes `memory`, which starts a page, the same for as long as the result lives.
  Owner pin(Owner memory, std::size_t bytes);
  /// Frees pooled memory in the order of `stream`, and after the event `earlier` unless that is null.
  void free_in_order(void* data, Handle stream, const Owner& earlier) noexcept;
  void prefetch(const Queue& queue, const detail::ArraySummary& array, Device destination);
  void advise(const detail::ArraySummary& array, Advice advice, Device device);

  /// Asks the driver on first use.
  int largest_cluster();

  /// Set up on first use, which must come before a kernel that prints is loaded.
  PrintBuffer& print_buffer();

  /// Counts our captures as they begin (+1) and end (-1), since waiting for the whole context would spoil them.
  void count_capture(int change);
  /// Under `compute-sanitizer`, unloading waits for the whole context, which spoils anybody's capture. So it is put off
  /// until the program waits for that itself, our last capture ends, or many have gathered.
  void unload(Owner library);

  [[nodiscard]] Device device() const { return device_; }
  /// The one that `TILERY_TARGET` names, or null. The properties are within its limits.
  [[nodiscard]] const GpuModel* imitated() const { return imitated_; }
  [[nodiscard]] Handle context() const { return context_; }
  [[nodiscard]] BuiltinKernels& builtins() { return builtins_; }

 private:
  [[nodiscard]] int attribute(DeviceAttribute which) const;
  [[nodiscard]] int own_capability() const;
  void require_allocated(Result result, std::size_t bytes) const;
  Handle memory_pool();
  void* allocate_pinned(std::size_t bytes);
  PrintBudget& print_budget();
  void* stamp_log();
  void synchronize_created_streams();
  void synchronize_by_freeing();
  void tidy_after_wait();
  void release_what_was_put_off();

  Device device_;
  int ordinal_;
  const GpuModel* imitated_;
  Handle context_;
  HandlePool streams_;
  HandlePool private_streams_;
  HandlePool events_;
  /// Recording it on the default stream makes that wait for the created ones.
  Handle fence_;
  BuiltinKernels builtins_;
  bool has_memory_pools_;
  bool can_migrate_;
  std::atomic<bool> has_borrowed_streams_ = false;
  /// Zero until it is known.
  std::atomic<int> largest_cluster_ = 0;

  /// Guards what is made on first use.
  std::mutex mutex_;
  Handle memory_pool_ = nullptr;
  /// Only ever holds the zeroing of new tensors, so waiting for it is brief.
  Owner zeroing_stream_;
  std::span<Reports> spare_reports_;
  PrintBudget* print_budget_ = nullptr;
  std::atomic<PrintBuffer*> print_buffer_ = nullptr;
  /// Frees that the default stream could not take, because it was being captured.
  std::vector<Owner> put_off_;

  std::once_flag has_stamp_log_;
  Owner stamp_log_;
  std::uint64_t stamps_taken_ = 0;

  std::shared_mutex capture_mutex_;
  int captures_ = 0;
  std::vector<Owner> to_unload_;
};

inline Gpu& gpu(Device device) { return static_cast<Gpu&>(backend(device)); }

/// The flags of those that this process has used.
detail::Flags started_gpus();

/// The context must be current.
inline bool is_being_captured(Handle stream) {
  if (stream == nullptr) return false;
  CaptureStatus status = CaptureStatus::none;
  require(driver.cuStreamIsCapturing(stream, &status), "ask whether a stream is being captured");
  return status != CaptureStatus::none;
}

/// Not while a stream that is ordered with it is being captured. The context must be current.
inline bool is_default_stream_usable() {
  CaptureStatus status = CaptureStatus::none;
  return driver.cuStreamIsCapturing(nullptr, &status) != Result::stream_capture_implicit;
}

bool is_pinned(const void* address);

/// Whether `memory` is from a GPU's pool.
bool is_freed_in_order(const Owner& memory);

/// If so, leaves it for the default stream to free, which follows its own stream and every created one.
void free_after_all_streams(const Owner& memory) noexcept;

/// `CU_STREAM_LEGACY`, the other spelling of null.
inline Handle legacy_stream() { return std::bit_cast<Handle>(std::uintptr_t{1}); }

Device device_of_stream(Handle stream);

}  // namespace tilery::runtime::cuda
