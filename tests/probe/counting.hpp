#pragma once

#include <functional>

namespace test {

struct Costs {
  int allocations = 0;
  int locks = 0;
};

/// What `action` asks of the C library on this thread.
Costs costs_of(const std::function<void()>& action);

}  // namespace test
