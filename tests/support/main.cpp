#include <cstdlib>
#include <iostream>

#include "tests/support/process.hpp"
#include "tests/support/testing.hpp"

int main(int argc, char** argv) {
  testing::InitGoogleTest(&argc, argv);
  const test::TemporaryFolder cache;
  setenv("TILERY_CACHE_DIR", cache.path().c_str(), /*replace=*/1);

  const char* wanted = std::getenv("TILERY_DEVICE");
  const bool has_stand_in = std::getenv("TILERY_SIMULATOR_DEVICES") != nullptr;
  if (wanted != nullptr && std::string_view(wanted).starts_with("cuda") && !has_stand_in && tl::Device::count() == 0) {
    std::cout << "Skipped: there is no GPU.\n";
    return 77;
  }
  std::cout << "Testing on " << tl::Device::current().name() << '\n';
  return RUN_ALL_TESTS();
}
