#include "codegen/gpu/plan/product_plans.hpp"

#include <algorithm>
#include <bit>

#include "codegen/gpu/analysis/layouts.hpp"
#include "codegen/gpu/analysis/pressure.hpp"
#include "codegen/gpu/target/roles.hpp"

namespace tilery::codegen::gpu {
namespace {

using Origin = ProductGraph::Operand::Origin;

// What one multiprocessor does in a cycle. The first two are Hopper's stated rates, and the others are measured.
/// Multiplications, times the bytes of an element.
constexpr double tensor_rate = 4096;
constexpr double shared_rate = 128;
constexpr double mma_sync_share_of_tensor_rate = 0.6;
/// Bytes, when most come from the L2 cache.
constexpr double memory_rate = 48;
/// Elements, at a little over two instructions each.
constexpr double decoding_rate = 48;
/// The cycles that warps lose by meeting at a barrier, and by the latency of shared memory on either side.
constexpr double meeting = 120;
/// For addresses, counters and the steps of one element's arithmetic.
constexpr std::int64_t other_registers = 24;
/// Each group of sums doubles the plans, so past this many they all turn together.
constexpr int most_turning_groups = 6;

struct Dimensions {
  std::int64_t batch;
  std::int64_t rows;
  std::int64_t columns;
  std::int64_t depth;
  ElementType element;
};

bool is_computed(const ProductGraph::Operand& operand) {
  return operand.origin == Origin::decoded || operand.origin == Origin::sums;
}

class Planner {
 public:
  /// Each bit of `turned` transposes one group.
  Planner(const ProductGraph& graph, const Target& target, unsigned turned)
      : graph_(graph), target_(target), turned_(turned) {}

  /// Nothing if no product can take the instruction.
  std::optional<ProductPlan> plan(Engine preferred, int warps, int resident) {
    plan_ = {warps, resident, {}, 0};
    busy_ = serial_ = 0;
    splits_rows_.assign(graph_.groups, true);
    for (const ProductGraph::Product& product : graph_.products) {
      const ir::OpPlan& own = plan_.products.emplace_back(choose_instruction(product, preferred));
      if (own.transposed && product.op->result()->type.rank() != 2) return std::nullopt;
      if (sharers_of_row(product, own) > 1) splits_rows_[product.sum.group] = false;
    }
    if (std::ranges::count(plan_.products, preferred, &ir::OpPlan::engine) == 0) return std::nullopt;
    for (std::size_t i = 0; i < graph_.products.size(); ++i) add_cost(graph_.products[i], plan_.products[i]);
    for (const ProductGraph::Reduction& reduction : graph_.reductions) {
      if (!holds_whole_lines(reduction.input, reduction.axis)) serial_ += meeting * reduction.trips;
    }
    // A lone warp group leaves the tensor cores idle while it does anything else.
    if (preferred == Engine::wgmma && warps * resident == 4) busy_ *= 1.15;
    // The busiest resource decides. Where that is memory, a tenth of the rest still tells plans apart.
    const double cycles = std::max(busy_, graph_.bytes_loaded / memory_rate) + busy_ / 10 + serial_;
    plan_.cost = cycles * handicap(preferred);
    return plan_;
  }

  /// For `mma.sync`. The first four are worth having for one instruction each, which gives a thread four sums.
  [[nodiscard]] int usual_warps() const {
    std::int64_t elements = 0;
    for (const ProductGraph::Product& product : graph_.products) {
      const Dimensions size = dimensions(product);
      elements = std::max(elements, size.batch * size.rows * size.columns);
    }
    return std::max(warps_for(elements, 4, 4), warps_for(elements, large_share, 8));
  }

 private:
  [[nodiscard]] bool is_turned(ProductGraph::Member member) const {
    return ((turned_ >> std::min(member.group, most_turning_groups - 1) & 1) != 0) != member.flipped;
  }

  // Whether each warp holds whole lines of the tile along `axis`.
  [[nodiscard]] bool holds_whole_lines(ProductGraph::Member member, int axis) const {
    return splits_rows_[member.group] && axis == (is_turned(member) ? 0 : 1);
  }

  [[nodiscard]] Dimensions dimensions(const ProductGraph::Product& product) const {
    const Shape& sum = product.op->result()->type.shape;
    const ElementType element = multiplied_as(product.op->lhs()->type.element, target_);
    const Instruction instruction(element);
    const bool transposed = is_turned(product.sum);
    return {sum.size() == 3 ? sum[0] : 1, ir::round_up(sum.end()[transposed ? -1 : -2], instruction.rows),
            ir::round_up(sum.end()[transposed ? -2 : -1], instruction.column_multiple),
            ir::round_up(product.op->lhs()->type.shape.back(), instruction.depth), element};
  }

  // The assembler cannot always spill the sums of a running `wgmma`, and then refuses the kernel.
  [[nodiscard]] bool assembler_takes(const Dimensions& size, int across) const {
    // It holds one instruction to the registers that a thread has at launch.
    constexpr std::int64_t beside_instruction = 32;
    const Roles roles({.warps = plan_.warps, .producers = 4, .resident = plan_.resident});
    const std::int64_t of_instruction = std::min(size.columns / across, widest_wgmma) / 2;
    const std::int64_t of_product = size.rows * size.columns / (std::int64_t{warp_size} * plan_.warps);
    return of_instruction + beside_instruction <= roles.registers_at_launch &&
           of_product + other_registers <= roles.most_consumer_registers();
  }

  [[nodiscard]] ir::OpPlan choose_instruction(const ProductGraph::Product& product, Engine preferred) const {
    ir::OpPlan own{.engine = Engine::mma_sync, .transposed = is_turned(product.sum)};
    const Dimensions size = dimensions(product);
    if (preferred != Engine::wgmma || size.element == ElementType::f64 || product.op->result()->type.rank() != 2)
      return own;
    const int groups = plan_.warps / 4;
    const int across = size.rows % (wgmma_rows * groups) == 0 ? 1 : groups;
    if (!assembler_takes(size, across) || size.rows % wgmma_rows != 0 ||
        size.columns % (std::int64_t{Instruction(size.element).column_multiple} * across) != 0)
      return own;
    own.engine = Engine::wgmma;
    own.across = across;
    return own;
  }

  // How many warps have a part of each row of the sums.
  [[nodiscard]] std::int64_t sharers_of_row(const ProductGraph::Product& product, const ir::OpPlan& own) const {
    if (own.engine == Engine::wgmma) return own.across;
    const Dimensions size = dimensions(product);
    const Layout layout =
        accumulator_layout({size.batch, size.rows, size.columns}, size.element, plan_.warps,
                           !graph_.reductions.empty() || is_computed(own.transposed ? product.rhs : product.lhs));
    std::int64_t sharers = 1;
    for (const ir::Digit& digit : std::span(layout.digits).subspan(lane_digits))
      sharers *= digit.axis == 2 || digit.replicates() ? digit.size : 1;
    return sharers;
  }

  void add_cost(const ProductGraph::Product& product, ir::OpPlan& own) {
    const Dimensions size = dimensions(product);
    const bool grouped = own.engine == Engine::wgmma;
    const ProductGraph::Operand& a = own.transposed ? product.rhs : product.lhs;
    const ProductGraph::Operand& b = own.transposed ? product.lhs : product.rhs;
    const auto bytes = [&](std::int64_t lines) {
      return static_cast<double>(size.batch * lines * size.depth * size_of(size.element));
    };
    const auto store = [&](std::int64_t lines) {
      serial_ += (2 * bytes(lines) / shared_rate + meeting) * product.trips;
    };
    const std::int64_t sharers = sharers_of_row(product, own);

    // The first operand stays in registers if each warp has just the rows that it needs.
    const bool a_is_computed = is_computed(a);
    const bool a_is_in_place = a.origin == Origin::decoded ||
                               (a.origin == Origin::sums && holds_whole_lines(a.member, own.transposed ? 0 : 1));
    own.lhs_shared = a_is_computed && (!a_is_in_place || (sharers > 1 && (grouped || a.origin == Origin::sums)));
    if (own.lhs_shared) store(size.rows);
    // `wgmma` reads a second operand across K only if it has 16 bits, and each group's part has whole panels.
    const bool needs_k = size_of(size.element) != 2 || (own.across > 1 && size.columns / own.across % 64 != 0);
    if (is_computed(b) || (grouped && needs_k && !b.lies_along_k)) store(size.columns);
    // Narrow elements that lie across K are read one by one.
    for (const auto& [operand, lines] : {std::pair{&a, size.rows}, std::pair{&b, size.columns}}) {
      if (!operand->lies_along_k && size_of(size.element) != 2)
        serial_ += bytes(lines) / size_of(size.element) / warp_size * product.trips;
    }
    add_decoding(product, a, size.rows * (own.lhs_shared ? 1 : sharers));
    add_decoding(product, b, size.columns);

    const double tensor = bytes(size.rows) * static_cast<double>(size.columns) / tensor_rate;
    const std::int64_t readers_of_b =
        grouped ? size.rows / wgmma_rows : ir::ceil_div(plan_.warps, sharers * size.batch);
    const std::int64_t readers_of_a = a_is_computed && !own.lhs_shared ? 0 : sharers;
    const double shared = (bytes(size.rows * readers_of_a) + bytes(size.columns * readers_of_b)) / shared_rate;
    // The two never overlap perfectly.
    const auto [less, more] = std::minmax({grouped ? tensor : tensor / mma_sync_share_of_tensor_rate, shared});
    busy_ += (more + less / 20) * product.trips;
  }

  // Decoding waits on shared memory and on products, which only other warps can hide. Sixteen hide it all.
  void add_decoding(const ProductGraph::Product& product, const ProductGraph::Operand& operand, std::int64_t lines) {
    if (operand.origin != Origin::decoded) return;
    const Dimensions size = dimensions(product);
    const double stalls = std::max(1.0, 16.0 / (plan_.warps * plan_.resident));
    serial_ += static_cast<double>(size.batch * lines * size.depth) / decoding_rate * stalls / 2 * product.trips;
  }

  // What the sum of cycles leaves out, as a factor.
  [[nodiscard]] double handicap(Engine preferred) const {
    const Schedule schedule{.warps = plan_.warps, .producers = graph_.gathers ? 4 : 1, .resident = plan_.resident};
    const int available = preferred == Engine::wgmma ? Roles(schedule).most_consumer_registers()
                                                     : registers_for_each_of(schedule.threads());
    const std::int64_t needed =
        graph_.live_bytes / 4 / schedule.threads() + other_registers * (plan_.resident > 1 ? 2 : 1);
    // A spilled register is stored and loaded at each trip, and may serialise every `wgmma`.
    double factor = 1 + static_cast<double>(std::max<std::int64_t>(needed - available, 0)) / 16;
    // A transposed result leaves in shorter rows, and the model is too rough to turn a kernel for less.
    if (std::ranges::any_of(plan_.products, &ir::OpPlan::transposed)) factor *= 1.1;
    return factor;
  }

  const ProductGraph& graph_;
  const Target& target_;
  unsigned turned_;
  ProductPlan plan_;
  std::vector<bool> splits_rows_;
  /// The cycles of the tensor cores or of shared memory, and those in which warps do something else.
  double busy_ = 0;
  double serial_ = 0;
};

// Several blocks are worth their shorter rings only if they have decoding to hide, and each ring keeps four slots.
int most_resident(const ProductGraph& graph, const Target& target) {
  const bool decodes = std::ranges::any_of(graph.products, [](const ProductGraph::Product& product) {
    return product.lhs.origin == Origin::decoded || product.rhs.origin == Origin::decoded;
  });
  if (!decodes || graph.bytes_of_trip == 0) return 1;
  return static_cast<int>(std::clamp<std::int64_t>(target.shared_bytes / (4 * graph.bytes_of_trip), 1, 4));
}

}  // namespace

std::vector<ProductPlan> rank_plans(const ProductGraph& graph, const Target& target, int warps) {
  std::vector<ProductPlan> plans;
  const auto consider = [&](std::optional<ProductPlan> plan) {
    if (plan) plans.push_back(std::move(*plan));
  };
  // Of equal plans the first wins. Two warp groups have more registers each than three.
  const std::vector<int> group_warps = warps != 0 ? std::vector{warps} : std::vector{8, 12, 4};
  for (unsigned turned = 0; turned < 1U << std::min(graph.groups, most_turning_groups); ++turned) {
    Planner planner(graph, target, turned);
    for (const int each : group_warps) {
      if (!target.has(Feature::wgmma) || each % 4 != 0) continue;
      for (int resident = 1; resident <= most_resident(graph, target) && resident * each <= 24; ++resident)
        consider(planner.plan(Engine::wgmma, each, resident));
    }
    consider(planner.plan(Engine::mma_sync, warps != 0 ? warps : planner.usual_warps(), 1));
    // Warps that hold whole rows each read all of the second operand, so fewer may be faster.
    if (warps == 0 && planner.usual_warps() == 8 && !target.has(Feature::wgmma) && !graph.reductions.empty())
      consider(planner.plan(Engine::mma_sync, 4, 1));
  }
  std::ranges::stable_sort(plans, {}, &ProductPlan::cost);
  return plans;
}

}  // namespace tilery::codegen::gpu
