// Orders each loop with `wgmma`s so that the tensor cores and the warps wait for each other least, within the
// registers. A product that only adds to a carried sum may also be put off until the next trip, to run beside its work.
#include <fmt/format.h>

#include <algorithm>
#include <ranges>

#include "codegen/gpu/analysis/pressure.hpp"
#include "codegen/gpu/analysis/running.hpp"
#include "codegen/gpu/analysis/views.hpp"
#include "codegen/gpu/passes.hpp"
#include "codegen/gpu/plan/trip_orders.hpp"
#include "codegen/gpu/target/roles.hpp"

namespace tilery::codegen::gpu {
namespace {

// Five products with one chain among them have 20 orders.
constexpr std::size_t most_orders = 32;
// For addresses, counters and the steps of one element's arithmetic.
constexpr std::int64_t scalar_registers = 16;
// The model is too rough to leave the program's order for less.
constexpr double least_gain = 0.97;

bool can_be_ordered(const Op& loop) {
  const auto is_obstacle = [](const Op& op) {
    return op.code == Opcode::wgmma || op.code == Opcode::consume || op.code == Opcode::exit_if;
  };
  const std::vector<Op*>& ops = loop.body().ops;
  return std::ranges::count(ops, Opcode::wgmma, &Op::code) > 0 && std::ranges::none_of(ops, [&](const Op* op) {
           return op->code == Opcode::exit_if || std::ranges::any_of(op->regions, [&](const Region& region) {
                    return ir::any_op(region, is_obstacle);
                  });
         });
}

class LoopPlanner {
 public:
  LoopPlanner(Context& context, const ir::Uses& uses, Op& loop)
      : context_(context),
        schedule_(context.schedule()),
        uses_(uses),
        loop_(loop),
        graph_(loop, uses),
        available_(schedule_.is_specialised()
                       ? Roles(schedule_).consumer_registers(least_producer_registers(context.function))
                       : registers_for_each_of(schedule_.threads())) {}

  void run() {
    consider(graph_, graph_.arrange(graph_.products, true));
    for (const std::vector<int>& products : graph_.product_orders(most_orders))
      consider(graph_, graph_.arrange(products, false));
    consider_delaying_last();
    apply();
  }

 private:
  struct Choice {
    std::vector<int> order;
    std::vector<bool> is_delayed;
    double cycles = 0;
    /// Negative if it would spill.
    std::int64_t spare_registers = 0;
  };

  void consider(const TripGraph& graph, std::vector<int> order) {
    if (order.empty()) return;
    const std::int64_t spare = available_ - scalar_registers - graph.registers(order);
    const double cycles = graph.cycles(order, schedule_);
    const auto is_better = [&] {
      if (spare < 0 || best_.spare_registers < 0) return spare > best_.spare_registers;
      return cycles < best_.cycles * least_gain;
    };
    if (best_.order.empty() || is_better()) best_ = {std::move(order), graph.is_delayed, cycles, spare};
  }

  // Its slots are waited for in the next trip too, so nothing else may need them.
  void consider_delaying_last() {
    const int last = graph_.products.back();
    const std::optional<std::size_t> carried = position_if_free_to_run(loop_, *graph_.ops[last], uses_);
    if (!carried || loop_.code != Opcode::for_) return;
    const TripGraph delayed = graph_.with_delayed(last, *carried);
    for (std::size_t i = 0; i < delayed.ops.size(); ++i) {
      const auto is_delayed = [&](const Op* user) {
        const auto found = std::ranges::find(delayed.ops, user);
        return found != delayed.ops.end() && delayed.is_delayed[found - delayed.ops.begin()];
      };
      if (delayed.is_delayed[i] && std::cmp_not_equal(i, last) &&
          !std::ranges::all_of(uses_.of(delayed.ops[i]->result()), is_delayed))
        return;
    }
    for (std::ptrdiff_t place = 1; place < std::ssize(graph_.products); ++place) {
      std::vector<int> products = graph_.products;
      std::rotate(products.begin() + place, products.end() - 1, products.end());
      consider(delayed, delayed.arrange(products, false));
    }
  }

  // Until the loop is expanded, what is delayed stands at its end, where its operands exist.
  void apply() {
    std::vector<Op*>& ops = loop_.body().ops = {};
    std::vector<Op*> delayed;
    std::size_t leader = 0;
    for (const int i : best_.order) {
      (best_.is_delayed[i] ? delayed : ops).push_back(graph_.ops[i]);
      if (best_.is_delayed[i]) leader = ops.size() - 1;
    }
    if (delayed.empty()) return settle_last_products();
    context_.remark(*delayed.back(), "runs beside the work that prepares the next trip's");
    after_votes(leader, *delayed.back()).plan.leads = true;
    keep_first_operand();
    for (Op* op : delayed) op->plan.delayed = true;
    ops.insert(ops.end(), delayed.begin(), delayed.end());
  }

  // A product that runs on into the next trip holds its first operand's registers there too.
  void settle_last_products() {
    std::int64_t spare = best_.spare_registers;
    for (Op* op : std::views::reverse(loop_.body().ops)) {
      if (op->code != Opcode::wgmma) continue;
      spare -= registers_of(op->lhs()->type);
      op->plan.settles = op->lhs()->type.is_tile() && spare < 0;
    }
  }

  // A vote makes every warp wait for the last one's product. Until then, another would only take the tensor cores.
  Op& after_votes(std::size_t leader, const Op& delayed) {
    const std::vector<Op*>& ops = loop_.body().ops;
    const Value* sums = loop_.carried()[position_if_free_to_run(loop_, delayed, uses_).value()];
    for (std::size_t i = leader + 1; i < ops.size() && ops[i]->code != Opcode::wgmma; ++i) {
      bool waits = ops[i] == last_step_of(delayed.lhs());
      ir::for_each_use(*ops[i], [&](const Value* used) { waits = waits || used == sums; });
      if (waits) break;
      if (ops[i]->code == Opcode::vote) return *ops[i];
    }
    return *ops[leader];
  }

  // A first operand that every trip uses is read once, which spares shared memory's bandwidth and frees its slot. That
  // is safe only here: the one other product runs at the same time, and so cannot be given the same registers.
  void keep_first_operand() {
    Op& first = *graph_.ops[graph_.products.front()];
    const Type& operand = first.lhs()->type;
    first.plan.lhs_kept = graph_.products.size() == 2 && operand.is_shared() && first.across() == 0 &&
                          is_unchanging_in(loop_, first.lhs()) && is_worth_registers(operand, schedule_) &&
                          operand.bytes() / 4 / schedule_.threads() <= best_.spare_registers + register_granule;
  }

  Context& context_;
  const Schedule& schedule_;
  const ir::Uses& uses_;
  Op& loop_;
  TripGraph graph_;
  int available_;
  Choice best_;
};

}  // namespace

void plan_loops(Context& context) {
  std::vector<Op*> loops;
  ir::walk(context.function.body, [&](Op& op) {
    const bool is_pinned =
        op.is_loop() && std::ranges::any_of(op.body().ops, [](const Op* each) { return each->plan.leads; });
    if (op.is_loop() && !is_pinned && can_be_ordered(op)) loops.push_back(&op);
  });
  if (loops.empty()) return;
  const ir::Uses uses(context.function);
  for (Op* loop : loops) LoopPlanner(context, uses, *loop).run();
}

}  // namespace tilery::codegen::gpu
