// A GPU's properties, streams and events. Its memory is in memory.cpp.

#include "runtime/cuda/gpu.hpp"

#include "runtime/cuda/graph.hpp"
#include "runtime/internals.hpp"
#include "support/support.hpp"

namespace tilery::runtime::cuda {
namespace {

int driver_ordinal(Device device) {
  int ordinal = 0;
  require(driver.cuDeviceGet(&ordinal, device.index()), "find the GPU");
  return ordinal;
}

Handle primary_context(int ordinal) {
  Handle context = nullptr;
  require(driver.cuDevicePrimaryCtxRetain(&context, ordinal), "start the GPU's context");
  return context;
}

Handle untimed_event(Handle context) {
  const ContextScope scope(context);
  Handle event = nullptr;
  require(driver.cuEventCreate(&event, event_disable_timing), "create an event");
  return event;
}

/// If one lacks it, as under WSL and on Jetson, the host may touch no managed memory while any kernel runs.
bool all_have_concurrent_managed_access() {
  for (int index = 0; index < Device::count(); ++index) {
    int has_it = 0;
    require(driver.cuDeviceGetAttribute(&has_it, DeviceAttribute::concurrent_managed_access,
                                        driver_ordinal(Device::cuda(index))),
            "read the GPU's properties");
    if (has_it == 0) return false;
  }
  return true;
}

const GpuModel* requested_model(int capability) {
  const std::optional<std::string> setting = environment("TILERY_TARGET");
  if (!setting) return nullptr;
  try {
    const GpuModel& model = gpu_model(normalised(*setting));
    if (model.runs_on(capability)) return &model;
    fail("a GPU of compute capability {}.{} cannot run code for {}; name an earlier target", capability / 10,
         capability % 10, model.name);
  } catch (const Error& error) {
    fail("TILERY_TARGET: {}, or unset it", error.what());
  }
}

constinit std::atomic<detail::Flags> started = 0;

}  // namespace

detail::Flags started_gpus() { return started; }

Gpu::Gpu(Device device)
    : device_(device),
      ordinal_(driver_ordinal(device)),
      imitated_(requested_model(own_capability())),
      context_(primary_context(ordinal_)),
      streams_(context_, driver.cuStreamCreate, stream_default, driver.cuStreamDestroy_v2, 64),
      private_streams_(context_, driver.cuStreamCreate, stream_non_blocking, driver.cuStreamDestroy_v2, 64),
      events_(context_, driver.cuEventCreate, 0, driver.cuEventDestroy_v2, 1024),
      fence_(untimed_event(context_)),
      builtins_(context_, imitated_ != nullptr ? imitated_->has(GpuFeature::early_start) : own_capability() >= 90),
      has_memory_pools_(attribute(DeviceAttribute::memory_pools_supported) != 0),
      can_migrate_(all_have_concurrent_managed_access()) {
  std::array<char, 256> name{};
  require(driver.cuDeviceGetName(name.data(), name.size() - 1, ordinal_), "read the GPU's name");
  properties_ = {.name = name.data(),
                 .multiprocessors = attribute(DeviceAttribute::multiprocessor_count),
                 .shared_bytes = attribute(DeviceAttribute::max_shared_memory_per_block_optin),
                 .capability = own_capability(),
                 .l2_bytes = static_cast<std::size_t>(attribute(DeviceAttribute::l2_cache_size))};
  if (imitated_ != nullptr) {
    // Tuners keep their winners under the name.
    properties_.name += fmt::format(" as {}", imitated_->name);
    properties_.shared_bytes = std::min(properties_.shared_bytes, imitated_->shared_bytes);
    properties_.capability = imitated_->capability;
  }
  started |= detail::flag::on(device);
}

int Gpu::own_capability() const {
  return 10 * attribute(DeviceAttribute::compute_capability_major) +
         attribute(DeviceAttribute::compute_capability_minor);
}

int Gpu::attribute(DeviceAttribute which) const {
  int value = 0;
  require(driver.cuDeviceGetAttribute(&value, which, ordinal_), "read the GPU's properties");
  return value;
}

int Gpu::largest_cluster() {
  constexpr int first_with_clusters = 90;
  if (properties_.capability < first_with_clusters) return 1;
  if (largest_cluster_ == 0) {
    const RelaxedScope scope(context_);
    largest_cluster_ = builtins_.largest_cluster(properties_.shared_bytes);
  }
  return largest_cluster_;
}

PrintBuffer& Gpu::print_buffer() {
  const RelaxedScope scope(context_);
  const std::scoped_lock lock(mutex_);
  if (print_buffer_ == nullptr) print_buffer_ = new PrintBuffer(print_budget());
  return *print_buffer_;
}

bool Gpu::is_capturing(const Queue& queue) {
  const ContextScope scope(context_);
  return queue.native == nullptr ? !is_default_stream_usable() : is_being_captured(queue.native);
}

void Gpu::synchronize(const Queue& queue) {
  const RelaxedScope scope(context_);
  if (is_capturing(queue)) fail("cannot wait for a stream that is being captured; wait after the capture");
  if (queue.native == nullptr) {
    synchronize_created_streams();
  } else {
    require(driver.cuStreamSynchronize(queue.native), "finish the stream's work");
  }
  tidy_after_wait();
}

void Gpu::synchronize_all() {
  const RelaxedScope scope(context_);
  {
    const std::shared_lock lock(capture_mutex_);
    if (captures_ == 0 && is_default_stream_usable()) {
      require(driver.cuCtxSynchronize(), "finish the device's work");
    } else {
      synchronize_by_freeing();
      synchronize_created_streams();
    }
  }
  tidy_after_wait();
  if (const std::unique_lock lock(capture_mutex_, std::try_to_lock); lock && captures_ == 0) to_unload_.clear();
}

void Gpu::finish() {
  const RelaxedScope scope(context_);
  if (has_borrowed_streams_) synchronize_by_freeing();
  synchronize_created_streams();
}

void Gpu::finish_quietly() noexcept {
  try {
    finish();
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): a fault is reported by the next wait, and runs nothing more
  }
}

/// The default stream too, where it can be used.
void Gpu::synchronize_created_streams() {
  if (is_default_stream_usable()) {
    require(driver.cuEventRecord(fence_, nullptr), "finish the device's work");
    require(driver.cuStreamSynchronize(nullptr), "finish the device's work");
    return;
  }
  streams_.for_each([](Handle stream) {
    if (!is_being_captured(stream)) require(driver.cuStreamSynchronize(stream), "finish the device's work");
  });
}

/// For other people's streams, which cannot be asked because they may be gone. The driver's free waits for them, and is
/// its one wait for a whole context that a capture survives.
void Gpu::synchronize_by_freeing() {
  void* data = nullptr;
  require_allocated(driver.cuMemAlloc_v2(&data, 1), 1);
  require(driver.cuMemFree_v2(data), "finish the device's work");
}

void Gpu::tidy_after_wait() {
  if (PrintBuffer* buffer = print_buffer_) buffer->note_emptied();
  release_what_was_put_off();
}

void Gpu::count_capture(int change) {
  const std::scoped_lock lock(capture_mutex_);
  captures_ += change;
  if (captures_ == 0) to_unload_.clear();
}

void Gpu::unload(Owner library) {
  // A program may never wait for the whole device.
  constexpr std::size_t most_put_off = 64;
  if (is_forked_child()) return;
  const std::scoped_lock lock(capture_mutex_);
  to_unload_.push_back(std::move(library));
  if (captures_ == 0 && to_unload_.size() > most_put_off) to_unload_.clear();
}

Owner Gpu::record_event(const Queue& queue) {
  const ContextScope scope(context_);
  // A capture lists its events, and the driver may crash if another thread records one of them meanwhile.
  Owner event = is_being_captured(queue.native) ? own(context_, untimed_event(context_), &Driver::cuEventDestroy_v2)
                                                : events_.take();
  require(driver.cuEventRecord(event.get(), queue.native), "record an event");
  return event;
}

void Gpu::wait_for_event(const Queue& queue, void* event) {
  const ContextScope scope(context_);
  require(driver.cuStreamWaitEvent(queue.native, event, 0), "make a stream wait for an event");
}

bool Gpu::is_event_ready(void* event) {
  const RelaxedScope scope(context_);
  const Result result = driver.cuEventQuery(event);
  if (result != Result::not_ready) require(result, "query an event");
  return result == Result::success;
}

void Gpu::synchronize_event(void* event) {
  const RelaxedScope scope(context_);
  require(driver.cuEventSynchronize(event), "finish the work before an event");
  tidy_after_wait();
}

std::chrono::duration<double> Gpu::elapsed(void* start, void* end) {
  const RelaxedScope scope(context_);
  float milliseconds = 0;
  require(driver.cuEventElapsedTime(&milliseconds, start, end), "measure the time between two events");
  return std::chrono::duration<double, std::milli>(milliseconds);
}

std::unique_ptr<Recorder> Gpu::begin_capture(void* stream) { return make_recorder(*this, stream); }

Device device_of_stream(Handle stream) {
  const Device first = Device::cuda(0);
  if (Device::count() == 1) return first;
  Handle context = nullptr;
  const bool is_default = reinterpret_cast<std::uintptr_t>(stream) <= 2;
  require(is_default ? driver.cuCtxGetCurrent(&context) : driver.cuStreamGetCtx(stream, &context),
          "find a borrowed stream's context");
  if (context == nullptr) return first;
  const ContextScope scope(context);
  int ordinal = 0;
  require(driver.cuCtxGetDevice(&ordinal), "find a borrowed stream's device");
  return Device::cuda(ordinal);
}

}  // namespace tilery::runtime::cuda
