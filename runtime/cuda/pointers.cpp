// Where other people's memory lies.

#include <algorithm>

#include <tilery/detail/any_view.hpp>

#include "runtime/cuda/driver.hpp"

namespace tilery::detail {

Flags place_of(const void* address, Integers extents) {
  using namespace runtime::cuda;
  // An empty array often has no address, and must not decide where a launch runs.
  if (std::ranges::count(extents, 0) != 0) return flag::managed;
  if (Device::count() == 0) return flag::plain;

  using enum PointerAttribute;
  constexpr std::array attributes = {memory_type, is_managed, device_ordinal};
  unsigned type = 0;
  unsigned managed = 0;
  int ordinal = 0;
  std::array<void*, attributes.size()> answers = {&type, &managed, &ordinal};
  require(driver.cuPointerGetAttributes(attributes.size(), attributes.data(), answers.data(), address),
          "find where a pointer points");
  if (managed != 0) return flag::managed;
  return type == memory_type_device ? flag::on(Device::cuda(ordinal)) : flag::plain;
}

}  // namespace tilery::detail
