#include "runtime/cuda/driver.hpp"

#include <dlfcn.h>
#include <unistd.h>

#include <algorithm>

#include <tilery/detail/any_view.hpp>

#include "runtime/support.hpp"

namespace tilery::runtime::cuda {

constinit Driver driver;

namespace {

constinit pid_t process_that_opened = 0;

std::string describe(Result result) {
  const char* name = nullptr;
  const char* text = nullptr;
  driver.cuGetErrorName(result, &name);
  driver.cuGetErrorString(result, &text);
  if (name == nullptr || text == nullptr) return fmt::format("CUDA error {}", static_cast<int>(result));
  return fmt::format("{} ({})", text, name);
}

/// Fills the table, and returns the name of a function that is missing, if any is.
const char* find_functions(void* library) {
  const char* missing = nullptr;
  const auto find = [&]<class Function>(Function& function, const char* name) {
    function = reinterpret_cast<Function>(dlsym(library, name));
    if (function == nullptr) missing = name;
  };
#define TILERY_FIND(name, ...) find(driver.name, #name);
  TILERY_DRIVER_FUNCTIONS(TILERY_FIND)
#undef TILERY_FIND
  return missing;
}

Installation open_driver() {
  void* library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) return {.problem = "the CUDA driver, libcuda.so.1, was not found. Install NVIDIA's driver"};
  process_that_opened = getpid();

  const auto faulty = [](std::string problem) {
    return Installation{.problem = std::move(problem), .is_faulty = true};
  };
  const char* missing = find_functions(library);
  int version = 0;
  if (driver.cuDriverGetVersion != nullptr && driver.cuDriverGetVersion(&version) == Result::success &&
      version < oldest_driver) {
    return faulty(fmt::format("the driver supports CUDA {}.{}, and Tilery needs {}.{}. Install a newer driver",
                              version / 1000, version % 1000 / 10, oldest_driver / 1000, oldest_driver % 1000 / 10));
  }
  if (missing != nullptr) return faulty(fmt::format("the CUDA driver lacks {}. Install a newer driver", missing));

  int gpus = 0;
  Result result = driver.cuInit(0);
  if (result == Result::success) result = driver.cuDeviceGetCount(&gpus);
  if (result != Result::success && result != Result::no_device) {
    return faulty(fmt::format("the CUDA driver did not start: {}. See whether nvidia-smi works", describe(result)));
  }
  if (gpus == 0) return {.problem = "the CUDA driver found no GPU. Check CUDA_VISIBLE_DEVICES"};
  return {.gpus = std::min(gpus, detail::max_gpus), .version = version};
}

}  // namespace

const Installation& installation() {
  static const Installation* const found = new Installation(open_driver());
  return *found;
}

void refuse(Result result, std::string_view action) {
  if (getpid() != process_that_opened) {
    fail(
        "cannot {}: CUDA does not work in a process that was forked after it started; fork before the first use of "
        "Tilery, or exec",
        action);
  }
  fail("cannot {}: {}", action, describe(result));
}

}  // namespace tilery::runtime::cuda
