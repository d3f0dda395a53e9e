#include "jit/trials.hpp"

#include <algorithm>
#include <chrono>
#include <ranges>

#include <tilery/copy.hpp>

#include "runtime/thread_state.hpp"
#include "runtime/views.hpp"

namespace tilery::jit {
namespace {

using detail::AnyView;

/// Copies each array just before its first write.
class Backups final : public runtime::Watcher {
 public:
  void allocated(const void* data, std::size_t bytes) override {
    const auto begin = reinterpret_cast<std::uintptr_t>(data);
    temporaries_.push_back({.begin = begin, .end = begin + bytes});
  }

  void writing(const runtime::Queue& queue, const AnyView& view) override {
    const detail::ArraySummary span = detail::summarise(view);
    const auto is_this_view = [&](const Backup& backup) { return is_same(backup.original, view); };
    const auto holds_this_view = [&](const detail::ArraySummary& each) { return each.overlaps(span); };
    if (std::ranges::any_of(backups_, is_this_view) || std::ranges::any_of(temporaries_, holds_this_view)) return;

    // The default stream frees it, since the one that writes may be gone by then.
    const Stream home = detail::Access::stream(queue.device);
    Backup backup{view, detail::allocate_in_order(runtime::extents_of(view), view.element_bytes, home, false), home};
    home.synchronize();
    detail::copy_view(view, backup.copy.view, detail::Access::stream(queue.device, queue.native));
    backups_.push_back(std::move(backup));
  }

  /// In reverse, since a later copy may hold what was written through an earlier, overlapping view.
  void restore() {
    const runtime::Override unwatched(runtime::this_thread().watcher, nullptr);
    for (const Device device : runtime::started_devices()) runtime::backend(device).synchronize_all();
    for (const Backup& backup : backups_ | std::views::reverse) {
      detail::copy_view(backup.copy.view, backup.original, backup.stream);
      runtime::backend(backup.stream.device()).synchronize_all();
    }
    temporaries_.clear();
  }

 private:
  struct Backup {
    AnyView original;
    detail::Allocation copy;
    Stream stream;
  };

  static bool is_same(const AnyView& a, const AnyView& b) {
    return a.data == b.data && a.element_bytes == b.element_bytes &&
           std::ranges::equal(runtime::extents_of(a), runtime::extents_of(b)) &&
           std::ranges::equal(runtime::strides_of(a), runtime::strides_of(b));
  }

  std::vector<Backup> backups_;
  /// What this run allocated, and will have freed before a restore.
  std::vector<detail::ArraySummary> temporaries_;
};

class Stopwatch {
 public:
  explicit Stopwatch(Stream stream)
      : stream_(std::move(stream)),
        ballast_(scratch<std::uint8_t, 1>({runtime::backend(stream_.device()).properties().l2_bytes}, stream_)) {}

  double seconds(const std::function<void()>& run) {
    {
      // This empties the L2 cache, and keeps the device busy while the host enqueues what is timed.
      const runtime::Override unwatched(runtime::this_thread().watcher, nullptr);
      fill(ballast_, 0, stream_);
    }
    const Event start = stream_.record();
    Event end;
    try {
      run();
      end = stream_.record();
    } catch (...) {
      backups_.restore();
      throw;
    }
    backups_.restore();
    return elapsed(start, end).count();
  }

 private:
  Stream stream_;
  Tensor<std::uint8_t, 1> ballast_;
  Backups backups_;
};

struct Runner {
  std::size_t candidate;
  /// Sorted.
  std::vector<double> samples;

  [[nodiscard]] double median() const { return samples[(samples.size() - 1) / 2]; }
};

}  // namespace

std::size_t fastest(const std::vector<std::size_t>& candidates, const std::function<void(std::size_t)>& run,
                    const Stream& stream) {
  constexpr int max_rounds = 15;
  constexpr auto patience = std::chrono::seconds(1);
  constexpr double hopeless = 1.25;

  Stopwatch stopwatch(stream);
  std::vector<Runner> runners;
  for (const std::size_t candidate : candidates) {
    // The first run makes the backups and faults pages in.
    stopwatch.seconds([&] { run(candidate); });
    runners.push_back({candidate, {}});
  }

  // Candidates take turns, so that a change of clock speed touches all alike.
  const auto deadline = std::chrono::steady_clock::now() + patience;
  for (int round = 1; round <= max_rounds && runners.size() > 1; ++round) {
    for (Runner& runner : runners) {
      const double time = stopwatch.seconds([&] { run(runner.candidate); });
      runner.samples.insert(std::ranges::upper_bound(runner.samples, time), time);
    }
    if (round < 3) continue;
    const double best = std::ranges::min_element(runners, {}, &Runner::median)->median();
    std::erase_if(runners, [&](const Runner& runner) { return runner.samples.front() > hopeless * best; });
    if (std::chrono::steady_clock::now() > deadline) break;
  }
  return std::ranges::min_element(runners, {}, &Runner::median)->candidate;
}

}  // namespace tilery::jit
