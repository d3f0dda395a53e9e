#include "runtime/cuda/tensor_maps.hpp"

#include <algorithm>
#include <atomic>
#include <bit>
#include <utility>

#include <tilery/detail/call.hpp>

#include "runtime/cuda/driver.hpp"
#include "runtime/memory/views.hpp"

namespace tilery::runtime::cuda {
namespace {

struct RecentMaps {
  struct Entry {
    std::uint64_t serial;
    std::array<std::uint64_t, 1 + 2 * detail::max_rank> array;
    decltype(TensorMap::opaque) map;
  };

  std::array<Entry, 16> entries;
  std::size_t next;
};

// As a `CUtensorMapDataType`. Only additions of floats care for more than the size.
int map_type(detail::ElementType element) {
  switch (element) {
    case detail::ElementType::f16: return 6;
    case detail::ElementType::f32: return 7;
    case detail::ElementType::bf16: return 9;
    default: return size_of(element) / 2;
  }
}

constinit std::atomic<std::uint64_t> makers_so_far = 0;

}  // namespace

TensorMapMaker::TensorMapMaker(TensorMapPlan plan, std::span<const detail::Parameter> parameters)
    : plan_(std::move(plan)),
      parameter_(parameters[plan_.parameter]),
      first_word_(detail::header_words),
      serial_(++makers_so_far) {
  for (const detail::Parameter& earlier : parameters.first(plan_.parameter)) first_word_ += earlier.words();
  plan_.box.resize(plan_.rank(), 1);
  plan_.steps.resize(plan_.rank(), 1);
}

void TensorMapMaker::make(const std::uint64_t* words, TensorMap& map) const {
  static constinit thread_local RecentMaps recent{};
  const std::span array(words + first_word_, parameter_.words());
  for (const RecentMaps::Entry& entry : recent.entries) {
    if (entry.serial != serial_ || !std::equal(array.begin(), array.end(), entry.array.begin())) continue;
    map.opaque = entry.map;
    return;
  }
  encode(array.data(), map);
  RecentMaps::Entry& entry = recent.entries[recent.next++ % recent.entries.size()];
  entry.serial = serial_;
  std::ranges::copy(array, entry.array.begin());
  entry.map = map.opaque;
}

void TensorMapMaker::encode(const std::uint64_t* array, TensorMap& map) const {
  const detail::AnyView view = view_from_words(parameter_, array, 0);
  std::array<std::uint64_t, detail::max_rank + 1> extents{};
  std::array<std::uint64_t, detail::max_rank + 1> strides{};
  for (std::size_t i = 0; i < plan_.axes.size(); ++i) {
    const int axis = plan_.axes[i];
    extents[i] = view.extents[axis];
    // The stride of an axis of one element may be anything, but the driver still checks it.
    strides[i] = extents[i] == 1 ? 16 : view.strides[axis] * view.element_bytes;
  }

  auto address = reinterpret_cast<std::uintptr_t>(view.data);
  if (const int i = plan_.clipped; i >= 0) {
    extents[plan_.axes.size()] = std::exchange(extents[i], plan_.box[i]) + 1;
    strides[plan_.axes.size()] = strides[i];
    address -= plan_.box[i] * strides[i];
  }
  const int swizzle = plan_.swizzle_bytes == 0 ? 0 : std::countr_zero(static_cast<unsigned>(plan_.swizzle_bytes)) - 4;
  constexpr int not_interleaved = 0;
  constexpr int fill_with_zero = 0;
  require(driver.cuTensorMapEncodeTiled(&map, map_type(parameter_.element), plan_.rank(), std::bit_cast<void*>(address),
                                        extents.data(), strides.data() + 1, plan_.box.data(), plan_.steps.data(),
                                        not_interleaved, swizzle, tensor_map_l2_promotion_128b, fill_with_zero),
          "encode a tensor map");
}

}  // namespace tilery::runtime::cuda
