// Runs random kernels on the default device and on the CPU, and shrinks any on which they disagree.
#include <fmt/core.h>
#include <unistd.h>

#include <atomic>
#include <charconv>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <optional>
#include <span>
#include <thread>

#include "tests/random/output.hpp"
#include "tests/random/run.hpp"

namespace tilery::fuzz {
namespace {

constexpr std::string_view usage =
    R"(usage: tilery_random_kernels [--seeds FIRST:COUNT]... [--jobs N] [--show] [--no-shrink]
  --seeds      which kernels to run, in ranges of 1 to 10^8; 0:100 by default
  --jobs       how many threads run them; with more than one, a kernel that fails is not shrunk
  --show       print each kernel before it runs
  --no-shrink  print only the seed and the difference for a kernel that fails
TILERY_DEVICE chooses the device. With the CPU, only optimised and unoptimised kernels are compared.
)";

struct Options {
  std::vector<std::uint64_t> seeds;
  std::uint64_t jobs = 1;
  bool shows = false;
  bool shrinks = true;
};

bool parse_number(std::string_view text, std::uint64_t& number) {
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  return error == std::errc() && end == text.end();
}

bool add_seeds(std::string_view range, std::vector<std::uint64_t>& seeds) {
  constexpr std::uint64_t most = 100'000'000;
  const std::size_t colon = range.find(':');
  std::uint64_t first = 0;
  std::uint64_t count = 0;
  if (colon == std::string_view::npos || !parse_number(range.substr(0, colon), first) ||
      !parse_number(range.substr(colon + 1), count) || count == 0 || count > most) {
    return false;
  }
  for (std::uint64_t i = 0; i < count; ++i) seeds.push_back(first + i);
  return true;
}

std::optional<Options> parse_options(std::span<char*> arguments) {
  Options options;
  for (std::size_t i = 1; i < arguments.size(); ++i) {
    const std::string_view name = arguments[i];
    if (name == "--show") {
      options.shows = true;
    } else if (name == "--no-shrink") {
      options.shrinks = false;
    } else if (name == "--jobs" && ++i < arguments.size()) {
      if (!parse_number(arguments[i], options.jobs) || options.jobs == 0 || options.jobs > 1024) return std::nullopt;
    } else if (name == "--seeds" && ++i < arguments.size()) {
      if (!add_seeds(arguments[i], options.seeds)) return std::nullopt;
    } else {
      return std::nullopt;
    }
  }
  if (options.seeds.empty()) add_seeds("0:100", options.seeds);
  return options;
}

std::string listing_of(const Program& program) {
  const auto [warps, stages, cluster, fast_math, fast_sums, plan] = program.hints;
  std::string text = fmt::format("grid {} x {} x {}; hints: {} warps, {} stages, cluster of {}, plan {}{}{}\n",
                                 program.grid[0], program.grid[1], program.grid[2], warps, stages, cluster, plan,
                                 fast_math ? ", fast_math" : "", fast_sums ? ", fast_sums" : "");
  for (int number = 0; const std::string& line : program.listing) text += fmt::format("{:4}  {}\n", ++number, line);
  return text;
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
thread_local std::array<char, 64> last_words;

extern "C" void on_crash(int signal) {
  [[maybe_unused]] const auto written =
      write(STDERR_FILENO, last_words.data(), std::string_view(last_words.data()).size());
  std::signal(signal, SIG_DFL);
  std::raise(signal);
}

struct Tally {
  std::atomic<std::uint64_t> started = 0;
  std::atomic<std::uint64_t> agreed = 0;
  std::atomic<std::uint64_t> refused = 0;
};

/// Returns whether the device is still usable.
bool run_seed(std::uint64_t seed, const Options& options, Device device, Tally& tally) {
  std::snprintf(last_words.data(), last_words.size(), "seed %s ended the process\n", std::to_string(seed).c_str());
  const Recipe recipe = Recipe::from_seed(seed);
  const Program program = generate(recipe);
  if (options.shows) report(listing_of(program));
  const Disagreement failure = compare_runs(program, device);
  if (failure.kind.empty()) {
    ++tally.agreed;
    return true;
  }
  report(fmt::format("seed {}: {}", seed, failure.details));
  if (failure.is_refusal) {
    ++tally.refused;
    return true;
  }
  if (Program trivial{.buffers = {{ElementType::u8, 1}}}; !compare_runs(trivial, device).kind.empty()) {
    report(fmt::format("{}the device is lost\n", options.jobs == 1 ? listing_of(program) : ""));
    return false;
  }
  if (options.shrinks && options.jobs == 1) {
    const Shrinker shrunk(recipe, failure, device);
    report(fmt::format("shrunk: {}{}", shrunk.failure.details, listing_of(generate(shrunk.recipe))));
  }
  return true;
}

int run_seeds(const Options& options) {
  for (const int signal : {SIGSEGV, SIGABRT, SIGILL, SIGFPE, SIGBUS, SIGTERM}) std::signal(signal, on_crash);
  const Device device = Device::current();
  const std::uint64_t count = options.seeds.size();
  Tally tally;
  const auto work = [&] {
    for (std::uint64_t i = 0; (i = tally.started++) < count;) {
      if (!run_seed(options.seeds[i], options, device, tally)) return;
    }
  };
  {
    std::vector<std::jthread> others(options.jobs - 1);
    for (std::jthread& thread : others) thread = std::jthread(work);
    work();
  }
  report(fmt::format("{} of {} random kernels agree on {}; {} are too large for it\n", tally.agreed.load(), count,
                     device.name(), tally.refused.load()));
  // The generator seldom exceeds a device, so many refusals mean that the compiler has become wasteful.
  const bool passes = tally.agreed + tally.refused == count && tally.refused <= 1 + count / 50;
  return passes ? EXIT_SUCCESS : EXIT_FAILURE;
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
