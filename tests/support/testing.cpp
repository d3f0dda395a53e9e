#include "tests/support/testing.hpp"

#include <dlfcn.h>

#include <tilery/cuda.hpp>

namespace test {

testing::AssertionResult contains(std::string_view text, std::initializer_list<std::string_view> parts) {
  for (const std::string_view part : parts) {
    if (text.find(part) == std::string_view::npos) {
      return testing::AssertionFailure() << "\"" << part << "\" is missing from:\n" << text;
    }
  }
  return testing::AssertionSuccess();
}

testing::AssertionResult fails(const std::function<void()>& action, std::initializer_list<std::string_view> parts) {
  try {
    action();
  } catch (const tl::Error& error) {
    return contains(error.what(), parts);
  }
  return testing::AssertionFailure() << "nothing was thrown";
}

int occurrences(std::string_view text, std::string_view part) {
  int count = 0;
  for (std::size_t at = text.find(part); at != std::string_view::npos; at = text.find(part, at + 1)) ++count;
  return count;
}

bool on_gpu() { return tl::Device::current().is_cuda(); }

bool on_simulator() { return on_gpu() && driver_symbol("tilery_simulator_fail") != nullptr; }

bool has_nvrtc() {
  const tl::CudaKernel empty("__global__ void f() {}", "f", {1});
  static const bool is_missing =
      fails([&] { std::ignore = tl::compile(tl::Target("sm_80"), empty); }, {"NVRTC", "was not found"});
  return !is_missing;
}

void* driver_symbol(const char* name) {
  void* driver = dlopen("libcuda.so.1", RTLD_NOW | RTLD_NOLOAD);
  return driver == nullptr ? nullptr : dlsym(driver, name);
}

}  // namespace test
