// A GPU's properties, streams and events. Its memory is in memory.cpp.

#include "runtime/cuda/gpu.hpp"

#include "runtime/access.hpp"
#include "runtime/cuda/graph.hpp"
#include "runtime/launch_header.hpp"
#include "runtime/support.hpp"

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

}  // namespace

Gpu::Gpu(Device device)
    : device_(device),
      ordinal_(driver_ordinal(device)),
      context_(primary_context(ordinal_)),
      streams_(context_, driver.cuStreamCreate, stream_non_blocking, driver.cuStreamDestroy_v2, 64),
      events_(context_, driver.cuEventCreate, 0, driver.cuEventDestroy_v2, 1024),
      plumbing_(context_, attribute(DeviceAttribute::compute_capability_major) >= 9),
      has_memory_pools_(attribute(DeviceAttribute::memory_pools_supported) != 0),
      can_migrate_(attribute(DeviceAttribute::concurrent_managed_access) != 0) {
  std::array<char, 256> name{};
  require(driver.cuDeviceGetName(name.data(), name.size() - 1, ordinal_), "read the GPU's name");
  properties_ = {.name = name.data(),
                 .multiprocessors = attribute(DeviceAttribute::multiprocessor_count),
                 .shared_bytes = attribute(DeviceAttribute::max_shared_memory_per_block_optin),
                 .capability = 10 * attribute(DeviceAttribute::compute_capability_major) +
                               attribute(DeviceAttribute::compute_capability_minor),
                 .l2_bytes = static_cast<std::size_t>(attribute(DeviceAttribute::l2_cache_size))};
}

int Gpu::attribute(DeviceAttribute which) const {
  int value = 0;
  require(driver.cuDeviceGetAttribute(&value, which, ordinal_), "read the GPU's properties");
  return value;
}

CheckFailure* Gpu::failure_record() {
  const std::scoped_lock lock(mutex_);
  if (failure_ == nullptr) {
    const RelaxedScope scope(context_);
    void* memory = nullptr;
    require(driver.cuMemHostAlloc(&memory, sizeof(CheckFailure), memhostalloc_portable_and_devicemap),
            "allocate the record of failed checks");
    failure_ = new (memory) CheckFailure(no_failure);
  }
  return failure_;
}

bool Gpu::is_capturing(const Queue& queue) {
  const ContextScope scope(context_);
  return is_being_captured(queue.native);
}

void Gpu::synchronize(const Queue& queue) {
  const RelaxedScope scope(context_);
  if (is_being_captured(queue.native)) fail("cannot wait for a stream that is being captured; wait after the capture");
  require(driver.cuStreamSynchronize(queue.native), "finish the stream's work");
  release_what_graphs_dropped();
}

void Gpu::synchronize_all() {
  const RelaxedScope scope(context_);
  {
    const std::shared_lock lock(capture_mutex_);
    if (captures_ == 0) {
      require(driver.cuCtxSynchronize(), "finish the device's work");
    } else {
      require(driver.cuStreamSynchronize(nullptr), "finish the device's work");
      streams_.for_each([](Handle stream) {
        if (!is_being_captured(stream)) require(driver.cuStreamSynchronize(stream), "finish the device's work");
      });
    }
  }
  release_what_graphs_dropped();
}

void Gpu::count_capture(int change) {
  const std::scoped_lock lock(capture_mutex_);
  captures_ += change;
  if (captures_ == 0) to_unload_.clear();
}

void Gpu::unload(Owner library) {
  const std::scoped_lock lock(capture_mutex_);
  to_unload_.push_back(std::move(library));
  if (captures_ == 0) to_unload_.clear();
}

Owner Gpu::record_event(const Queue& queue) {
  const ContextScope scope(context_);
  Owner event = events_.take();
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
