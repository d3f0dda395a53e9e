// Chooses who carries out each load, and how far ahead: the engines, the rings and their depth.
#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <ranges>

#include "codegen/gpu/analysis/operands.hpp"
#include "codegen/gpu/analysis/tma.hpp"
#include "codegen/gpu/passes.hpp"
#include "codegen/gpu/plan/grid_order.hpp"
#include "codegen/gpu/plan/look_ahead.hpp"

namespace tilery::codegen::gpu {
namespace {

// Each ring costs the consumers a wait and an arrival at every trip, so a load below this joins another's.
constexpr std::int64_t least_ring_bytes = 8192;
// Sharing a smaller tile saves less than waiting for the other block costs.
constexpr std::int64_t least_paired_bytes = 16384;
// More in flight gains nothing.
constexpr std::int64_t most_stages = 8;

bool is_in_ring(const Op* load) { return load->plan.engine == Engine::tma || load->plan.engine == Engine::producers; }

// Whether a product is `first`, or only adds more to its sums.
bool is_part_of(const Op* product, const Op* first) {
  while (product != nullptr && product != first) product = product->accumulator()->producer(Opcode::mma);
  return product != nullptr;
}

// Why the kernel as a whole cannot have producers and persistent blocks.
std::string why_no_producers(const Context& context) {
  const Region& body = context.function.body;
  const auto has = [&](auto test) { return ir::any_op(body, test); };
  if (context.schedule().warps > 16) return "it has more than 16 warps";
  // Measured: narrow products are bound by memory, and start sooner with `cp.async`.
  if (!has([](const Op& op) { return op.plan.engine == Engine::wgmma; })) return "no product is by wgmma";
  if (ir::has_op(body, Opcode::exit_if)) return "it has an exit_if in a loop or branch";
  if (ir::has_op(body, Opcode::per_element) || ir::has_op(body, Opcode::local))
    return "it has a per_element or a local";
  if (ir::has_op(body, Opcode::print) || ir::has_op(body, Opcode::check)) return "it has a print or a check";
  if (ir::has_op(body, Opcode::while_) && has([](const Op& op) { return op.is(trait::atomic); }))
    return "it may wait on an atomic";
  return {};
}

class LoadPlanner {
 public:
  explicit LoadPlanner(Context& context)
      : context_(context), schedule_(context.function.schedule.value()), loads_(context.function) {}

  void run() {
    std::ranges::copy_if(loads_.all(), std::back_inserter(operands_),
                         [&](const Op* load) { return loads_.product_of(load) != nullptr; });
    if (context_.target.has(Feature::wgmma)) give_to_producers();
    if (!schedule_.is_specialised()) {
      schedule_.resident = 1;
      // Without producers, a second block on the multiprocessor is worth more than a longer ring.
      const std::int64_t fitting = fitting_stages(operands_);
      choose_stages(std::min(fitting, std::clamp<std::int64_t>(fitting / 2, 3, 4)));
    }
    if (context_.function.hints.stages != 1) give_to_consumers();
  }

 private:
  [[nodiscard]] bool is_operand(const Op* load) const { return loads_.product_of(load) != nullptr; }

  // Loops in turn can use the same memory. A load outside them needs one slot, and only in a ring.
  [[nodiscard]] std::int64_t fitting_stages(const std::vector<Op*>& loads, std::int64_t reserved = 0) const {
    std::int64_t room = context_.target.shared_bytes_for_each_of(schedule_.resident) - reserved;
    std::map<const Op*, std::int64_t> of_trip;
    for (const Op* load : loads) {
      if (loads_.is_innermost(load)) of_trip[loads_.nesting.loop_of(load)] += bytes_of(load);
      if (!loads_.is_innermost(load) && is_in_ring(load)) room -= bytes_of(load);
    }
    return of_trip.empty() ? 1 : room / std::ranges::max(std::views::values(of_trip));
  }

  void choose_stages(std::int64_t wanted) {
    const int hinted = context_.function.hints.stages;
    schedule_.stages = hinted != 0 ? hinted : static_cast<int>(std::clamp<std::int64_t>(wanted, 1, most_stages));
  }

  void give_to_producers() {
    const std::string obstacle = why_no_producers(context_);
    for (Op* load : operands_) {
      if (obstacle.empty()) {
        choose_engine(*load);
      } else if (loads_.is_innermost(load)) {
        context_.remark(*load, "not by TMA, because the kernel cannot have producers, as " + obstacle);
      }
    }
    const bool streams = std::ranges::any_of(streamed_, [&](const Op* load) { return loads_.is_innermost(load); });
    if (!streams || fitting_stages(streamed_) < 1 || context_.function.hints.stages == 1) {
      for (Op* load : streamed_) {
        if (loads_.is_innermost(load) && fitting_stages(streamed_) < 1)
          context_.remark(*load, "not by TMA, because shared memory cannot hold one trip's tiles");
        load->plan = {};
      }
      return;
    }
    add_side_loads();
    choose_stages(fitting_stages(streamed_));
    std::erase_if(streamed_ = loads_.all(), [](const Op* load) { return !is_in_ring(load); });
    // One warp starts up to four copies in each lane, and can keep their addresses.
    const bool copies_much = std::ranges::any_of(streamed_, [&](const Op* load) {
      return load->plan.engine == Engine::producers &&
             load->result()->type.size() / loads_.access(*load).width > 4L * warp_size;
    });
    schedule_.producers = copies_much ? 4 : 1;
    // Measured: with one ring, a third slot is worth more than stores by TMA.
    const bool has_one_ring = std::ranges::count_if(group_into_slots(), [&](const auto& slot) {
                                return loads_.is_innermost(slot.front());
                              }) == 1;
    schedule_.staged_stores = !has_one_ring || schedule_.stages != 3 ||
                              fitting_stages(streamed_, staging_bytes_of_warp * schedule_.warps) >= 3;
    choose_grid_order(loads_, streamed_, schedule_);
    pair_loads();
    assign_rings();
  }

  void choose_engine(Op& load) {
    const bool has_maps = std::ssize(streamed_) < most_tensor_maps - most_stored_maps;
    const std::string not_tma = has_maps ? loads_.why_not_tma(load) : "the kernel has too many tensor maps";
    const bool copies = !not_tma.empty() && loads_.is_innermost(&load) && loads_.why_not_by_producers(load).empty();
    if (!not_tma.empty() && is_operand(&load)) context_.remark(load, "not by TMA, because " + not_tma);
    if (!not_tma.empty() && !copies) return;
    load.plan.engine = copies ? Engine::producers : Engine::tma;
    streamed_.push_back(&load);
    deciding_.merge(loads_.deciding_values(load));
  }

  // Scales, biases and the like ride with the operands, unless the producers need them for themselves.
  void add_side_loads() {
    const std::int64_t least_stages = std::min<std::int64_t>(fitting_stages(streamed_), 3);
    for (Op* load : std::views::reverse(loads_.all())) {
      if (is_operand(load) || !loads_.is_innermost(load) || deciding_.contains(load->result())) continue;
      std::vector<Op*> with_it = streamed_;
      with_it.push_back(load);
      if (fitting_stages(with_it) >= least_stages) choose_engine(*load);
    }
  }

  // Where both operands stream, neighbours along the grid's axis 0 share the one that they have in common.
  void pair_loads() {
    const int hinted = context_.function.hints.cluster;
    const bool streams_both = std::ranges::any_of(streamed_, [&](const Op* load) {
      const auto feeds_same = [&](const Op* other) {
        return loads_.is_innermost(other) && loads_.product_of(other) == loads_.product_of(load);
      };
      return is_operand(load) && std::ranges::count_if(streamed_, feeds_same) > 1;
    });
    if (hinted == 1 || (!streams_both && hinted == 0) || schedule_.resident > 1) return;
    for (Op* load : streamed_) {
      load->plan.paired = load->plan.engine == Engine::tma && loads_.is_innermost(load) &&
                          bytes_of(load) >= least_paired_bytes && !depends_on_block(loads_.deciding_values(*load), 0) &&
                          loads_.why_not_tma(*load, true).empty();
    }
  }

  // A slot is filled as a whole and freed as a whole, so a large operand of a later product starts another.
  [[nodiscard]] std::vector<std::vector<Op*>> group_into_slots() const {
    std::vector<std::vector<Op*>> slots;
    const Op* served = nullptr;
    for (Op* load : streamed_) {
      const Op* product = loads_.product_of(load);
      const bool is_later = product != nullptr && served != nullptr &&
                            (schedule_.stages > 1 ? !is_part_of(product, served) : product != served) &&
                            bytes_of(load) >= least_ring_bytes;
      if (slots.empty() || is_later ||
          loads_.nesting.region_of(load) != loads_.nesting.region_of(slots.back().back())) {
        slots.emplace_back();
        served = nullptr;
      }
      slots.back().push_back(load);
      if (served == nullptr) served = product;
    }
    return slots;
  }

  // Loops in turn meet their slots in the same order on both sides, so they can share rings that are filled alike.
  void assign_rings() {
    std::map<const Op*, int> slots_of_loop;
    std::map<std::tuple<int, bool, bool>, int> shared;
    int rings = 0;
    for (const std::vector<Op*>& slot : group_into_slots()) {
      const bool is_all_tma =
          std::ranges::all_of(slot, [](const Op* load) { return load->plan.engine == Engine::tma; });
      const bool is_paired = std::ranges::any_of(slot, [](const Op* load) { return load->plan.paired; });
      int ring = rings;
      if (loads_.is_innermost(slot.front()))
        ring = shared.try_emplace({slots_of_loop[loads_.nesting.loop_of(slot.front())]++, is_paired, is_all_tma}, rings)
                   .first->second;
      rings = std::max(rings, ring + 1);
      for (Op* load : slot) load->plan.ring = ring;
    }
  }

  // What no producer takes is copied ahead if it is an operand. Else it is loaded one trip early, if it is small.
  void give_to_consumers() {
    std::vector<Op*> left;
    for (Op* load : loads_.all()) {
      if (is_in_ring(load) || (schedule_.is_specialised() && deciding_.contains(load->result()))) continue;
      if (is_operand(load) && loads_.is_innermost(load) && schedule_.stages > 1) {
        const std::string why = loads_.why_not_copied_ahead(*load);
        if (why.empty()) {
          load->plan.engine = Engine::copy_ahead;
          continue;
        }
        context_.remark(*load, "not in a ring, because " + why);
      }
      left.push_back(load);
    }
    load_small_ahead(loads_, left, schedule_,
                     [](const Op& loop) { return std::ranges::count(loop.body().ops, Opcode::mma, &Op::code) > 0; });
  }

  Context& context_;
  Schedule& schedule_;
  Loads loads_;
  std::vector<Op*> operands_;
  /// Those that the producers carry out, and the values that they need for it.
  std::vector<Op*> streamed_;
  ValueSet deciding_;
};

}  // namespace

void plan_loads(Context& context) {
  std::optional<Schedule>& schedule = context.function.schedule;
  if (!schedule || schedule->stages != 0) return;
  if (ir::has_op(context.function.body, Opcode::mma)) {
    LoadPlanner(context).run();
  } else if (context.function.hints.stages != 1) {
    look_ahead_without_products(context);
  }
  schedule->stages = std::max(schedule->stages, 1);
  if (context.target.has(Feature::wgmma) && ir::has_op(context.function.body, Opcode::store_add) &&
      !ir::has_op(context.function.body, Opcode::exit_if) && schedule->cluster == 1)
    schedule->staged_stores = true;
}

}  // namespace tilery::codegen::gpu
