// Every function succeeds at once, unless answers.cpp defines it.

#include "runtime/cuda/api.hpp"

namespace tilery::runtime::cuda {

#define TILERY_SUCCEED(name, ...) \
  extern "C" [[gnu::weak]] Result name(__VA_ARGS__) { return Result::success; }
TILERY_DRIVER_FUNCTIONS(TILERY_SUCCEED)

}  // namespace tilery::runtime::cuda
