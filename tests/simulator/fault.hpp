#pragma once

#include <fmt/core.h>

#include <stdexcept>
#include <utility>

namespace tilery::simulator {

/// Something that the PTX must not do, or that the simulator does not know.
class Fault : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

template <class... Arguments>
[[noreturn]] void fail(fmt::format_string<Arguments...> text, Arguments&&... arguments) {
  throw Fault(fmt::format(text, std::forward<Arguments>(arguments)...));
}

}  // namespace tilery::simulator
