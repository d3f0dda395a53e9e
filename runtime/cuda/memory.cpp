// A GPU's memory.

#include "runtime/cuda/gpu.hpp"
#include "runtime/cuda/graph.hpp"
#include "runtime/support.hpp"

namespace tilery::runtime::cuda {
namespace {

MemLocation location_of(Device device) {
  return device.is_cpu() ? MemLocation{.type = MemLocation::Type::host} : MemLocation{.id = device.index()};
}

/// An atomic on one byte uses the aligned two around it. To `compute-sanitizer`, a `cp.async` of an array's ragged end
/// reads all of its aligned sixteen.
std::size_t rounded_up(std::size_t bytes) { return (bytes + 15) / 16 * 16; }

}  // namespace

void Gpu::require_allocated(Result result, std::size_t bytes) const {
  if (result == Result::out_of_memory) fail("out of memory: {} has no room for {} bytes", to_string(device_), bytes);
  require(result, "allocate memory");
}

Owner Gpu::allocate(std::size_t bytes, bool zeroed) {
  release_what_graphs_dropped();
  const RelaxedScope scope(context_);
  void* data = nullptr;
  require_allocated(driver.cuMemAlloc_v2(&data, rounded_up(bytes)), bytes);
  Owner memory(data, [this](void* block) { free(block); });
  if (zeroed) {
    const std::scoped_lock lock(mutex_);
    if (zeroing_stream_ == nullptr) zeroing_stream_ = streams_.take();
    require(driver.cuMemsetD8Async(data, 0, bytes, zeroing_stream_.get()), "zero a tensor");
    require(driver.cuStreamSynchronize(zeroing_stream_.get()), "zero a tensor");
  }
  return memory;
}

void* Gpu::allocate_managed(std::size_t bytes) {
  release_what_graphs_dropped();
  const RelaxedScope scope(context_);
  void* data = nullptr;
  require_allocated(driver.cuMemAllocManaged(&data, rounded_up(bytes), mem_attach_global), bytes);
  return data;
}

void Gpu::free(void* data) noexcept {
  release_quietly(context_, [&] { driver.cuMemFree_v2(data); });
}

Handle Gpu::memory_pool() {
  const std::scoped_lock lock(mutex_);
  if (memory_pool_ == nullptr) {
    // A pool of our own, because the device's default one is shared, and returns all it has at each synchronisation.
    const MemPoolProps properties{.location = location_of(device_)};
    require(driver.cuMemPoolCreate(&memory_pool_, &properties), "create a memory pool");
    std::uint64_t kept_bytes = std::uint64_t{512} << 20;
    require(driver.cuMemPoolSetAttribute(memory_pool_, mempool_attr_release_threshold, &kept_bytes),
            "set up a memory pool");
  }
  return memory_pool_;
}

Owner Gpu::allocate_in_order(std::size_t bytes, const Queue& queue, Owner stream) {
  const RelaxedScope scope(context_);
  if (is_being_captured(queue.native)) {
    Owner memory = allocate(bytes, false);
    retain_in_capture(queue, memory);
    return memory;
  }
  if (!has_memory_pools_) return allocate(bytes, false);
  void* data = nullptr;
  require_allocated(driver.cuMemAllocFromPoolAsync(&data, rounded_up(bytes), memory_pool(), queue.native), bytes);
  return {data,
          [this, native = queue.native, stream = std::move(stream)](void* block) { free_in_order(block, native); }};
}

void Gpu::free_in_order(void* data, Handle stream) noexcept {
  release_quietly(context_, [&] {
    try {
      if (is_being_captured(stream)) {
        // A graph cannot free what it did not allocate, and may be using it.
        retain_in_capture({device_, stream}, Owner(data, [this](void* block) { free_in_order(block, nullptr); }));
        return;
      }
    } catch (const Error&) {
      return;
    }
    driver.cuMemFreeAsync(data, stream);
  });
}

void Gpu::copy(const Queue& queue, const detail::AnyView& from, const detail::AnyView& to) {
  const ContextScope scope(context_);
  if (is_row_major(from) && is_row_major(to)) {
    require(driver.cuMemcpyAsync(to.data, from.data, to.extents[0] * to.element_bytes, queue.native), "copy an array");
  } else {
    plumbing_.copy_strided(queue.native, from, to, 0);
  }
}

void Gpu::fill(const Queue& queue, const detail::AnyView& to, std::uint64_t bits) {
  const ContextScope scope(context_);
  const bool has_equal_halves = bits >> 32 == (bits & 0xFFFF'FFFF);
  if (!is_row_major(to) || (to.element_bytes == 8 && !has_equal_halves)) {
    plumbing_.copy_strided(queue.native, {}, to, bits);
    return;
  }
  const auto count = static_cast<std::size_t>(to.extents[0]);
  const auto word = static_cast<unsigned>(bits);
  require(to.element_bytes == 1   ? driver.cuMemsetD8Async(to.data, word, count, queue.native)
          : to.element_bytes == 2 ? driver.cuMemsetD16Async(to.data, word, count, queue.native)
                                  : driver.cuMemsetD32Async(to.data, word, count * to.element_bytes / 4, queue.native),
          "fill an array");
}

void Gpu::prefetch(const Queue& queue, const detail::ArraySummary& array, Device destination) {
  const ContextScope scope(context_);
  if (!can_migrate_ || is_being_captured(queue.native)) return;
  require(driver.cuMemPrefetchAsync_v2(std::bit_cast<void*>(array.begin), array.end - array.begin,
                                       location_of(destination), 0, queue.native),
          "prefetch a Vector");
}

void Gpu::advise(const detail::ArraySummary& array, Advice advice, Device device) {
  if (!can_migrate_) return;
  constexpr std::array kinds = {MemAdvice::set_read_mostly, MemAdvice::set_preferred_location,
                                MemAdvice::set_accessed_by};
  const RelaxedScope scope(context_);
  require(driver.cuMemAdvise_v2(std::bit_cast<void*>(array.begin), array.end - array.begin,
                                kinds.at(static_cast<std::size_t>(advice)), location_of(device)),
          "advise on a Vector");
}

}  // namespace tilery::runtime::cuda
