// Runs random kernels on the default device and on the CPU, and shrinks any on which they disagree.
#include <fmt/core.h>
#include <unistd.h>

#include <charconv>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <optional>
#include <span>

#include "tests/random/run.hpp"

namespace tilery::fuzz {
namespace {

constexpr std::string_view usage = R"(usage: tilery_random_kernels [--seeds FIRST:COUNT] [--show] [--no-shrink]
  --seeds      which kernels to run; 0:100 by default
  --show       print each kernel before it runs
  --no-shrink  print only the seed and the difference for a kernel that fails
TILERY_DEVICE chooses the device. With the CPU, only optimised and unoptimised kernels are compared.
)";

struct Options {
  std::uint64_t first = 0;
  std::uint64_t count = 100;
  bool shows = false;
  bool shrinks = true;
};

bool parse_number(std::string_view text, std::uint64_t& number) {
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  return error == std::errc() && end == text.end();
}

std::optional<Options> parse_options(std::span<char*> arguments) {
  Options options;
  for (std::size_t i = 1; i < arguments.size(); ++i) {
    const std::string_view name = arguments[i];
    if (name == "--show") {
      options.shows = true;
    } else if (name == "--no-shrink") {
      options.shrinks = false;
    } else if (name == "--seeds" && ++i < arguments.size()) {
      const std::string_view seeds = arguments[i];
      const std::size_t colon = seeds.find(':');
      if (colon == std::string_view::npos || !parse_number(seeds.substr(0, colon), options.first) ||
          !parse_number(seeds.substr(colon + 1), options.count)) {
        return std::nullopt;
      }
    } else {
      return std::nullopt;
    }
  }
  return options;
}

void show(const Program& program) {
  fmt::print("grid {} x {} x {}; hints: {} warps, {} stages, cluster of {}\n", program.grid[0], program.grid[1],
             program.grid[2], program.hints.warps, program.hints.stages, program.hints.cluster);
  for (int number = 0; const std::string& line : program.listing) fmt::print("{:4}  {}\n", ++number, line);
  std::fflush(stdout);
}

class Shrinker {
 public:
  Shrinker(Recipe recipe, Disagreement failure, Device device)
      : recipe(std::move(recipe)),
        failure(std::move(failure)),
        device_(device),
        listing_(generate(this->recipe).listing) {
    while (drop_from(this->recipe.body)) {
    }
  }

  Recipe recipe;
  Disagreement failure;

 private:
  bool still_fails() {
    const Program program = generate(recipe);
    if (program.listing == listing_) return true;
    Disagreement found = compare_runs(program, device_);
    if (found.kind != failure.kind) return false;
    failure = std::move(found);
    listing_ = program.listing;
    return true;
  }

  /// Tries to drop each statement, then to put its body in its place, then to shrink its body.
  bool drop_from(std::vector<Recipe>& body) {
    bool shrank = false;
    for (auto i = std::ssize(body) - 1; i >= 0; --i) {
      const std::vector<Recipe> before = body;
      body.erase(body.begin() + i);
      bool fails = still_fails();
      if (!fails && !before[i].body.empty()) {
        body.insert(body.begin() + i, before[i].body.begin(), before[i].body.end());
        fails = still_fails();
      }
      if (!fails) body = before;
      shrank = fails || drop_from(body[i].body) || shrank;
    }
    return shrank;
  }

  Device device_;
  std::vector<std::string> listing_;
};

/// What to say if the compiler or a kernel ends the process.
std::array<char, 64> last_words;

extern "C" void on_crash(int signal) {
  [[maybe_unused]] const auto written =
      write(STDOUT_FILENO, last_words.data(), std::string_view(last_words.data()).size());
  std::signal(signal, SIG_DFL);
  std::raise(signal);
}

int run_seeds(const Options& options) {
  for (const int signal : {SIGSEGV, SIGABRT, SIGILL, SIGFPE, SIGBUS, SIGTERM}) std::signal(signal, on_crash);
  const Device device = Device::current();
  std::uint64_t failures = 0;
  std::uint64_t refusals = 0;
  for (std::uint64_t seed = options.first; seed - options.first < options.count; ++seed) {
    std::snprintf(last_words.data(), last_words.size(), "seed %s ended the process\n", std::to_string(seed).c_str());
    const Recipe recipe = Recipe::from_seed(seed);
    const Program program = generate(recipe);
    if (options.shows) show(program);
    const Disagreement failure = compare_runs(program, device);
    if (failure.kind.empty()) continue;
    ++(failure.is_refusal ? refusals : failures);
    fmt::print("seed {}: {}", seed, failure.details);
    std::fflush(stdout);
    if (failure.is_refusal) continue;
    if (Program trivial{.buffers = {{ElementType::u8, 1}}}; !compare_runs(trivial, device).kind.empty()) {
      show(program);
      fmt::print("the device is lost; go on with --seeds {}:{}\n", seed + 1, options.first + options.count - seed - 1);
      return EXIT_FAILURE;
    }
    if (!options.shrinks) continue;
    const Shrinker shrunk(recipe, failure, device);
    fmt::print("shrunk: {}", shrunk.failure.details);
    show(generate(shrunk.recipe));
  }
  fmt::print("{} of {} random kernels agree on {}; {} are too large for it\n", options.count - failures - refusals,
             options.count, device.name(), refusals);
  // The generator seldom exceeds a device, so many refusals mean that the compiler has become wasteful.
  return failures == 0 && refusals <= 1 + options.count / 50 ? EXIT_SUCCESS : EXIT_FAILURE;
}

}  // namespace
}  // namespace tilery::fuzz

int main(int argc, char** argv) try {
  const auto options = tilery::fuzz::parse_options({argv, argv + argc});
  if (options) return tilery::fuzz::run_seeds(*options);
  fmt::print(stderr, "{}", tilery::fuzz::usage);
  return 2;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return EXIT_FAILURE;
}
