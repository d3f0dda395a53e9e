#include "runtime/cuda/executable.hpp"

#include <algorithm>

#include <tilery/detail/call.hpp>

#include "runtime/cuda/gpu.hpp"
#include "runtime/cuda/graph.hpp"
#include "runtime/cuda/module.hpp"
#include "runtime/cuda/spills.hpp"
#include "runtime/cuda/tensor_maps.hpp"
#include "runtime/header_fields.hpp"
#include "runtime/memory/views.hpp"
#include "runtime/streams/capture.hpp"
#include "support/support.hpp"

namespace tilery::runtime::cuda {
namespace {

constexpr std::size_t max_tensor_maps = 32;
constexpr int max_portable_cluster = 8;
constexpr std::int64_t max_grid_x = (std::int64_t{1} << 31) - 1;
constexpr std::int64_t max_grid_y_or_z = 65535;

/// Stored kernels and those in CUDA C++ do not say so in their plans.
bool prints(const std::string& ptx) { return ptx.find("vprintf") != std::string::npos; }

/// A kernel in CUDA C++ gets only the address, and would take the elements that follow it.
void require_row_major(const detail::AnyView& array, std::size_t parameter) {
  if (is_row_major(array)) return;
  fail(
      "parameter {} of a kernel in CUDA C++ gets no strides, but its array has extents {} and strides {}; pass a "
      "contiguous copy, or the whole row-major array with the strides as numbers",
      parameter + 1, to_text(extents_of(array)), to_text(strides_of(array)));
}

class GpuExecutable final : public Executable {
 public:
  GpuExecutable(Gpu& gpu, const std::string& ptx, const LaunchPlan& plan, std::span<const detail::Parameter> parameters)
      : Executable(plan, !plan.checks.empty() || prints(ptx)),
        gpu_(gpu),
        context_(gpu.context()),
        print_buffer_(prints(ptx) ? &gpu.print_buffer() : nullptr),
        module_(context_, ptx, plan.entry),
        starts_early_(plan.starts_early),
        parameters_(parameters.begin(), parameters.end()),
        is_cuda_cpp_(!plan.cuda_block.empty()),
        cluster_(plan.cluster),
        config_{.block = {static_cast<unsigned>(plan.threads), 1, 1},
                .shared_bytes = static_cast<unsigned>(plan.shared_bytes),
                .attributes = attributes_.data()} {
    const RelaxedScope scope(context_);
    const ThreadResources given{get(FunctionAttribute::num_regs), get(FunctionAttribute::local_size_bytes)};
    if (const auto roomier = with_all_registers(ptx, given))
      gpu_.unload(std::exchange(module_, Module(context_, *roomier, plan.entry)).library);
    for (const TensorMapPlan& map : plan.tensor_maps) maps_.emplace_back(map, parameters);
    if (is_cuda_cpp_) std::ranges::copy(plan.cuda_block, config_.block.begin());
    std::size_t word = detail::header_words;
    for (const detail::Parameter& each : parameters) {
      if (each.is_array) address_words_.push_back(word);
      first_words_.push_back(std::exchange(word, word + each.words()));
    }
    if (plan.shared_bytes > 0) set(FunctionAttribute::max_dynamic_shared_size_bytes, plan.shared_bytes);
    if (cluster_ > max_portable_cluster) set(FunctionAttribute::non_portable_cluster_size_allowed, 1);
    if (cluster_ > 1) add({LaunchAttribute::Id::cluster_dimension, {static_cast<unsigned>(cluster_), 1, 1}});
    in_waves_ = plan.grid == GridMapping::waves;
    if (plan.grid != GridMapping::direct) resident_clusters_ = count_resident_clusters();
    // Last, so that a launch can leave it out.
    if (starts_early_) add({LaunchAttribute::Id::programmatic_stream_serialization, {1}});
  }

  ~GpuExecutable() override { gpu_.unload(std::move(module_.library)); }

  void launch(const Queue& queue, std::span<std::uint64_t> words) override {
    const ContextScope scope(context_);
    LaunchHeader& header = header_of(words.data());
    if (uses_seed()) header.seed = next_seed();
    LaunchConfig config = config_;
    config.stream = queue.native;
    config.grid = hardware_grid(header.grid);
    if (is_being_captured(queue.native)) [[unlikely]] {
      return record(queue, words, config);
    }
    if (has_reports()) [[unlikely]] {
      prepare_reports(queue, header);
    }
    enqueue(config, words);
  }

  [[nodiscard]] Resources resources() const override {
    const RelaxedScope scope(context_);
    return {.threads = static_cast<int>(config_.block[0] * config_.block[1] * config_.block[2]),
            .shared_bytes = static_cast<int>(config_.shared_bytes),
            .cluster = cluster_,
            .registers = get(FunctionAttribute::num_regs),
            .spilled_bytes = get(FunctionAttribute::local_size_bytes)};
  }

 private:
  void add(const LaunchAttribute& attribute) { attributes_[config_.attribute_count++] = attribute; }

  void set(FunctionAttribute attribute, int value) const {
    require(driver.cuFuncSetAttribute(module_.function, attribute, value), "set up a kernel");
  }

  [[nodiscard]] int get(FunctionAttribute attribute) const {
    int value = 0;
    require(driver.cuFuncGetAttribute(&value, attribute, module_.function), "read a kernel's attributes");
    return value;
  }

  [[nodiscard]] std::int64_t count_resident_clusters() const {
    int count = 0;
    if (cluster_ > 1) {
      LaunchConfig config = config_;
      config.grid[0] = cluster_;
      require(driver.cuOccupancyMaxActiveClusters(&count, module_.function, &config), "find a kernel's occupancy");
    } else {
      require(driver.cuOccupancyMaxActiveBlocksPerMultiprocessor(
                  &count, module_.function, static_cast<int>(config_.block[0]), config_.shared_bytes),
              "find a kernel's occupancy");
      count *= gpu_.properties().multiprocessors;
    }
    if (count == 0) {
      fail(
          "{} cannot hold one cluster of {} blocks, each with {} threads and {} bytes of shared memory; use smaller "
          "tiles or hints",
          gpu_.properties().name, cluster_, config_.block[0], config_.shared_bytes);
    }
    return count;
  }

  [[nodiscard]] std::array<unsigned, 3> hardware_grid(const std::array<std::int32_t, 3>& grid) const {
    std::int64_t x = grid[0];
    std::int64_t y = grid[1];
    std::int64_t z = grid[2];
    if (resident_clusters_ > 0 || y > max_grid_y_or_z || z > max_grid_y_or_z) {
      if (is_cuda_cpp_) {
        fail("a kernel in CUDA C++ may have at most {} blocks along y and z, not {}; put the long axis first",
             max_grid_y_or_z, std::int64_t{std::max(y, z)});
      }
      x *= std::exchange(y, 1) * std::exchange(z, 1);
      if (in_waves_) y = std::bit_width(static_cast<std::uint64_t>((x - 1) / (resident_clusters_ * cluster_) + 1));
      if (resident_clusters_ > 0) x = std::min(x, resident_clusters_);
    }
    if (x * cluster_ > max_grid_x) {
      fail("this kernel spreads each block over a cluster of {}, so its limit is {} blocks, not {}", int{cluster_},
           max_grid_x / cluster_, std::int64_t{x});
    }
    return {static_cast<unsigned>(x * cluster_), static_cast<unsigned>(y), static_cast<unsigned>(z)};
  }

  [[gnu::always_inline]] void enqueue(const LaunchConfig& config, std::span<std::uint64_t> words) const {
    void* buffer = words.data();
    require(is_cuda_cpp_    ? launch_with_parameters(config, words)
            : maps_.empty() ? driver.cuLaunchKernelEx(&config, module_.function, &buffer, nullptr)
                            : launch_with_maps(config, words),
            "launch a kernel");
  }

  /// Apart, so that other launches do without its large frame.
  [[gnu::noinline]] Result launch_with_maps(const LaunchConfig& config, std::span<std::uint64_t> words) const {
    std::array<TensorMap, max_tensor_maps> maps;
    std::array<void*, 1 + max_tensor_maps> arguments;
    arguments[0] = words.data();
    for (std::size_t i = 0; i < maps_.size(); ++i) {
      maps_[i].make(words.data(), maps[i]);
      arguments[1 + i] = &maps[i];
    }
    return driver.cuLaunchKernelEx(&config, module_.function, arguments.data(), nullptr);
  }

  /// A scalar lies in the low bytes of its word, and an array's first word is its address.
  [[gnu::noinline]] Result launch_with_parameters(const LaunchConfig& config, std::span<std::uint64_t> words) const {
    for (std::size_t i = 0; i < parameters_.size(); ++i) {
      if (parameters_[i].is_array) require_row_major(view_from_words(parameters_[i], &words[first_words_[i]], 0), i);
    }
    std::array<void*, detail::max_argument_words> arguments;
    std::ranges::transform(first_words_, arguments.begin(), [&](std::size_t word) { return &words[word]; });
    return driver.cuLaunchKernelEx(&config, module_.function, arguments.data(), nullptr);
  }

  [[gnu::noinline]] void prepare_reports(const Queue& queue, LaunchHeader& header) {
    // The program may wait only through other libraries, which would never renew the budget.
    if (print_buffer_ != nullptr && print_buffer_->is_half_full()) gpu_.synchronize(queue);
    header.failure = Mailbox::of_stream(queue.device, queue.native).record();
  }

  [[gnu::noinline]] void record(const Queue& queue, std::span<std::uint64_t> words, LaunchConfig& config) {
    LaunchHeader& header = header_of(words.data());
    const bool is_our_graph = queue.capture != nullptr;
    retain_in_capture(queue, shared_from_this());
    for (const std::size_t word : address_words_) retain_array_in_capture(queue, std::bit_cast<void*>(words[word]));
    if (has_reports()) {
      header.failure =
          (is_our_graph ? queue.capture->mailbox() : Mailbox::of_stream(queue.device, Mailbox::any_stream())).record();
    }
    if (uses_seed()) {
      header.replays = record_count_of_replays(queue);
      // The code may read its seed before it waits for the previous kernel.
      if (starts_early_) --config.attribute_count;
    } else if (is_our_graph) {
      header.overlaps_next = 1;
    }
    enqueue(config, words);
    if (is_our_graph && starts_early_) note_own_kernel(queue);
  }

  const std::uint64_t* record_count_of_replays(const Queue& queue) {
    const Owner replays = gpu_.allocate(sizeof(std::uint64_t), true);
    retain_in_capture(queue, replays);
    gpu_.builtins().advance(queue.native, replays.get());
    return static_cast<const std::uint64_t*>(replays.get());
  }

  Gpu& gpu_;
  Handle context_;
  /// Null unless it prints.
  PrintBuffer* print_buffer_;
  Module module_;
  bool starts_early_;
  std::vector<detail::Parameter> parameters_;
  bool is_cuda_cpp_;
  int cluster_;
  /// Zero unless the grid is persistent.
  std::int64_t resident_clusters_ = 0;
  bool in_waves_ = false;
  std::array<LaunchAttribute, 2> attributes_;
  LaunchConfig config_;
  std::vector<TensorMapMaker> maps_;
  /// Of each parameter, and of each array.
  std::vector<std::size_t> first_words_;
  std::vector<std::size_t> address_words_;
};

}  // namespace

int capability_of(std::string_view target) {
  if (target.ends_with('a')) target.remove_suffix(1);
  const long long number = target.starts_with("sm_") ? parse_count(target.substr(3)).value_or(0) : 0;
  return number < 10'000 ? static_cast<int>(number) : 0;
}

const GpuModel& model_of(Device device) {
  if (const GpuModel* imitated = gpu(device).imitated()) return *imitated;
  const int capability = device.capability();
  const auto best = std::find_if(gpu_models.rbegin(), gpu_models.rend(),
                                 [&](const GpuModel& model) { return model.runs_on(capability); });
  if (best != gpu_models.rend()) return *best;
  fail("this GPU has compute capability {}.{}, and Tilery needs 8.0 or later; set TILERY_DEVICE=cpu", capability / 10,
       capability % 10);
}

bool can_run(std::string_view target, Device device) {
  if (device.is_cpu()) return target == "cpu";
  const int needed = capability_of(target);
  return needed > 0 && (target.ends_with('a') ? device.capability() == needed : device.capability() >= needed);
}

void require_runnable(std::string_view target, Device device) {
  if (can_run(target, device)) return;
  fail("the kernel was compiled for {}, which {} cannot run; compile it with no Target to suit the device",
       target == "cpu" ? "the CPU" : target, device.name());
}

int largest_cluster(Device device) { return gpu(device).largest_cluster(); }

std::shared_ptr<Executable> load(Device device, const std::string& ptx, const LaunchPlan& plan,
                                 std::span<const detail::Parameter> parameters) {
  const DeviceProperties& properties = backend(device).properties();
  if (plan.shared_bytes > properties.shared_bytes) {
    fail(
        "the kernel needs {} bytes of shared memory, {} more than the {} that {} has; use smaller tiles or fewer "
        "stages",
        plan.shared_bytes, plan.shared_bytes - properties.shared_bytes, properties.shared_bytes, properties.name);
  }
  if (!can_launch_cluster(plan.cluster, device)) {
    fail(
        "the kernel needs clusters of {} blocks, and {} allows {}; compile it with no Target, or with a smaller "
        "cluster hint",
        plan.cluster, properties.name, largest_cluster(device));
  }
  if (plan.tensor_maps.size() > max_tensor_maps) {
    fail("the kernel has {} tensor maps, and the limit is {}", plan.tensor_maps.size(), max_tensor_maps);
  }
  return std::make_shared<GpuExecutable>(gpu(device), ptx, plan, parameters);
}

}  // namespace tilery::runtime::cuda
