// Chooses the warps and the cluster: from the plans for the products, or else from the sizes of tiles.
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <map>

#include "codegen/gpu/analysis/cuts.hpp"
#include "codegen/gpu/analysis/dataflow.hpp"
#include "codegen/gpu/analysis/layouts.hpp"
#include "codegen/gpu/analysis/pressure.hpp"
#include "codegen/gpu/passes.hpp"
#include "codegen/gpu/plan/product_plans.hpp"

namespace tilery::codegen::gpu {
namespace {

int warps_for_tiles(std::int64_t elements, std::int64_t loaded_bytes) {
  return std::max({
      // Small tiles give a thread two vectors of floats, to keep many loads in flight.
      warps_for(elements, 8, 4),
      // More warps make each reduction dearer, so four stay until a tile and its result near 100 registers.
      warps_for(elements, 48, 8),
      // A thread gains nothing by loading more than 96 bytes at once, and its longer code compiles slower.
      warps_for(loaded_bytes, 96, 8),
      warps_for(elements, large_share, 16),
  });
}

// The size that the tiles have, at least, in three quarters of the kernel's arithmetic; or 0 if it has none.
std::int64_t usual_tile_size(const ir::Function& function) {
  std::map<std::int64_t, std::int64_t, std::greater<>> work;
  std::int64_t total = 0;
  ir::walk(function.body, [&](const Op& op) {
    if (!op.is(trait::elementwise) || is_made_where_used(op.result())) return;
    work[op.result()->type.size()] += op.result()->type.size();
    total += op.result()->type.size();
  });
  std::int64_t seen = 0;
  for (const auto& [size, elements] : work) {
    seen += elements;
    if (4 * seen >= 3 * total) return size;
  }
  return 0;
}

std::int64_t words_in_block(const Value* x) {
  return x->type.is_tile() && !is_made_where_used(x) ? x->type.size() * std::max(size_of(x->type.element), 4) / 4 : 0;
}

// A kernel that keeps many small tiles gives each thread about 32 registers of them, or else one element of each.
std::optional<int> warps_for_many_tiles(const ir::Function& function) {
  const std::int64_t usual = usual_tile_size(function);
  const std::int64_t live = peak_registers(function.body, words_in_block);
  if (usual < warp_size || live < 8 * usual) return std::nullopt;
  return std::min(warps_for(live, 32, 8), warps_for(usual, 1, 8));
}

// A patch of 16 elements shares most of its neighbours, and they all fit the registers.
std::optional<int> warps_for_slices(const ir::Function& function) {
  std::int64_t elements = INT64_MAX;
  ir::walk(function.body, [&](const Op& op) {
    if (op.code == Opcode::get) elements = std::min(elements, op.result()->type.size());
  });
  return elements == INT64_MAX ? std::nullopt : std::optional(std::max(2, warps_for(elements, 16, 16)));
}

// The more a thread holds of a tile that is taken apart, the more of its slices stay where they are.
std::optional<int> warps_for_parts(const ir::Function& function) {
  const Cuts cuts(function);
  if (cuts.taken_apart().empty()) return std::nullopt;
  const Value* x = std::ranges::max(cuts.taken_apart(), {}, [](const Value* each) { return each->type.size(); });
  const std::int64_t together = x->type.size() / cuts.uncut_threads(x);
  if (together < 8) return std::nullopt;
  return warps_for(x->type.size(), together <= large_share ? together : 32, 8);
}

// A thread runs its elements one after another, so where they take long, each has a thread. More threads would only
// idle.
std::optional<int> warps_for_diverging(const ir::Function& function) {
  constexpr int long_body = 256;
  std::optional<int> warps;
  ir::walk(function.body, [&](const Op& op) {
    if (op.code == Opcode::per_element && (has_loop(op.body()) || count_ops(op.body()) >= long_body))
      warps = std::max(warps.value_or(1), warps_for(op.inputs().front()->type.size(), 1, 8));
  });
  return warps;
}

// A block with more elements than the lower figure has a multiprocessor to itself, and so loads nothing while it
// computes. Spreading a tile cures that, but makes every move of its elements far slower.
std::int64_t most_for_one_block(const ir::Function& function) {
  const auto is_line = [](const Value* x) {
    return !x->type.is_tile() || x->type.is_scalar() || x->type.size() == std::ranges::max(x->type.shape);
  };
  const auto may_move = [&](const Op& op) {
    constexpr std::array moves = {Opcode::scan, Opcode::exchange, Opcode::slice, Opcode::concat, Opcode::take};
    return std::ranges::count(moves, op.code) > 0 || op.is(trait::control) || !std::ranges::all_of(op.results, is_line);
  };
  return ir::any_op(function.body, may_move) ? most_block_elements : 20480;
}

void plan_products(Context& context, const ProductGraph& graph, Schedule& schedule) {
  const ir::Hints& hints = context.function.hints;
  const std::vector<ProductPlan> plans = rank_plans(graph, context.target, hints.warps);
  const std::size_t rank = hints.plan % plans.size();
  const ProductPlan& plan = plans[rank];
  const std::size_t other = rank == 0 ? 1 % plans.size() : 0;
  context.remarks.push_back(
      fmt::format("the products follow plan {} of {}; plan {} would take an estimated {:.2f} of its time", rank,
                  plans.size(), other, plans[other].cost / plan.cost));
  schedule.warps = plan.warps;
  schedule.resident = plan.resident;
  for (std::size_t i = 0; i < plan.products.size(); ++i) {
    Op& product = *graph.products[i].op;
    product.plan = plan.products[i];
    if (product.plan.transposed) context.remark(product, "transposed");
  }
}

}  // namespace

void choose_schedule(Context& context) {
  if (context.function.schedule) return;
  std::int64_t elements = 1;
  std::int64_t loaded_bytes = 1;
  bool multiplies = false;
  ir::walk(context.function.body, [&](const Op& op) {
    for (const Value* result : op.results) elements = std::max(elements, result->type.size());
    if (op.code == Opcode::load) loaded_bytes = std::max(loaded_bytes, op.result()->type.bytes());
    multiplies = multiplies || op.code == Opcode::mma;
  });

  const ir::Hints& hints = context.function.hints;
  Schedule schedule{.stages = 0};
  // A block's own array is in one multiprocessor.
  if (context.target.has_clusters() && !multiplies && !ir::has_op(context.function.body, Opcode::local)) {
    // Many small blocks hide one another's exchanges better than a few large ones.
    const int needed =
        elements <= most_for_one_block(context.function) ? 1 : parts(elements, 8192, 1, context.target.cluster_blocks);
    schedule.cluster = hints.cluster != 0 ? std::min(hints.cluster, context.target.cluster_blocks) : needed;
  }
  schedule.warps = warps_for_tiles(elements / schedule.cluster, multiplies ? 1 : loaded_bytes);
  if (schedule.cluster > 1)
    schedule.warps = std::min(schedule.warps, std::max(4, warps_for(elements / schedule.cluster, large_share, 16)));
  if (schedule.cluster == 1 && !multiplies) {
    std::optional<int> better = warps_for_slices(context.function);
    if (!better) better = warps_for_many_tiles(context.function);
    if (!better) better = warps_for_parts(context.function);
    // What lives across a reduction is all held at once, and three blocks of four warps have 168 registers.
    const int holding = warps_for(peak_registers(context.function.body, words_in_block, Opcode::reduce), 152, 16);
    schedule.warps =
        better ? std::max(*better, warps_for(elements, large_share, 16)) : std::max(schedule.warps, holding);
  }
  if (const std::optional<int> diverging = warps_for_diverging(context.function))
    schedule.warps = std::max(*diverging, warps_for(elements / schedule.cluster, 32, 16));
  // By ordinary multiplications, a thread with 128 sums reads a quarter less for each than one with 64.
  const auto is_large_product = [&](const Op& op) {
    return op.code == Opcode::mma && reads_across_k(op) && op.result()->type.size() == elements;
  };
  if (ir::any_op(context.function.body, is_large_product))
    schedule.warps = std::min(schedule.warps, std::max(8, warps_for(elements, 128, 16)));
  if (hints.warps != 0) schedule.warps = hints.warps;
  if (multiplies) {
    if (const ProductGraph graph(context.function); !graph.products.empty()) plan_products(context, graph, schedule);
  }
  context.function.schedule = schedule;
}

bool economise(Schedule& schedule, const ir::Hints& hints) {
  if (schedule.stages > 2 && hints.stages == 0) {
    --schedule.stages;
  } else if (schedule.staged_stores) {
    schedule.staged_stores = false;
  } else if (schedule.resident > 1) {
    schedule.resident = 1;
  } else if (schedule.stages > 1 && hints.stages == 0) {
    schedule.stages = 1;
  } else if (schedule.is_specialised() && hints.stages == 0) {
    schedule = {.warps = schedule.warps, .cluster = schedule.cluster};
  } else if (schedule.cluster > 1) {
    schedule.cluster = 1;
    if (hints.warps == 0) schedule.warps = 16;
  } else {
    return false;
  }
  return true;
}

}  // namespace tilery::codegen::gpu
