// Waits for each `wgmma` only when something needs it to have finished, and frees each slot of a ring once nothing
// reads it. Products finish in order, so a wait's count is the number that were started after the one it is for.
//
// A product whose sums a loop only carries is left running into the next trip, and its slots are carried with it.
#include <algorithm>
#include <unordered_map>
#include <utility>

#include "codegen/gpu/analysis/pressure.hpp"
#include "codegen/gpu/analysis/running.hpp"
#include "codegen/gpu/analysis/storage.hpp"
#include "codegen/gpu/analysis/views.hpp"
#include "codegen/gpu/passes.hpp"

namespace tilery::codegen::gpu {
namespace {

struct Running {
  const Op* product;
  /// Null once a later product has taken them over.
  Value* sums;
  Values slots;
  /// If the previous trip made its first operand: what writes those registers again.
  const Op* overwriter = nullptr;
};

// Across these, nothing may still be running.
bool is_boundary(const Op& op) {
  const auto interferes = [](const Op& each) {
    return each.code == Opcode::wgmma || each.code == Opcode::consume || each.code == Opcode::exit_if ||
           each.is(trait::starts_shared_write);
  };
  return op.code == Opcode::exit_if ||
         std::ranges::any_of(op.regions, [&](const Region& region) { return ir::any_op(region, interferes); });
}

// How many of the oldest products must finish before an operation.
std::size_t needed_by(Op& op, const std::vector<Running>& running, const ir::Uses& uses) {
  if (is_boundary(op)) return running.size();
  const Op* written = op.is(trait::starts_shared_write) ? storage_of(op.slot()) : nullptr;
  for (std::size_t count = running.size(); count > 0; --count) {
    const Running& each = running[count - 1];
    bool waits =
        each.overwriter == &op || (written != nullptr && std::ranges::count(each.slots, written, storage_of) > 0);
    ir::for_each_use(op,
                     [&](const Value* used) { waits = waits || (used == each.sums && !continues(op, used, uses)); });
    if (waits) return count;
  }
  return 0;
}

void start(const Op& product, std::vector<Running>& running) {
  for (Running& earlier : running) {
    if (earlier.sums == product.accumulator()) earlier.sums = nullptr;
  }
  const Value* lhs = product.lhs();
  const Op* overwriter =
      lhs->is_argument ? last_step_of(lhs->owner->body().yields[lhs->yield_position().value()]) : nullptr;
  running.push_back({&product, product.result(), slots_read_by(product), overwriter});
}

// The last products of a trip, back to the first that something waits for or that may not run on.
std::vector<Running> running_on(const Op& loop, const ir::Uses& uses) {
  std::vector<Running> running;
  for (Op* op : loop.body().ops) {
    running.erase(running.begin(), running.begin() + static_cast<std::ptrdiff_t>(needed_by(*op, running, uses)));
    if (op->code == Opcode::wgmma) start(*op, running);
  }
  // The assembler cannot follow sums that the next trip uses in any other way than to add to them.
  const auto must_finish = [&](const Running& each) {
    if (each.product->plan.settles || !operands_can_stay(loop, *each.product)) return true;
    if (each.sums == nullptr) return false;
    const std::optional<std::size_t> position = position_if_free_to_run(loop, *each.product, uses);
    const Op* next = position ? uses.only(loop.carried()[*position]) : nullptr;
    return next == nullptr || !continues(*next, loop.carried()[*position], uses);
  };
  running.erase(running.begin(), std::find_if(running.rbegin(), running.rend(), must_finish).base());
  return running;
}

class WaitPlacer {
 public:
  WaitPlacer(Context& context, const ir::Uses& uses, Region& region)
      : context_(context),
        uses_(uses),
        region_(region),
        ops_(region.ops),
        fleeting_(fleeting_tiles(region, uses)),
        b_(context.function, region) {
    for (std::size_t i = 0; i < ops_.size(); ++i) {
      ir::for_each_use(*ops_[i], [&](Value* used) { last_uses_[whole_slot(used)] = i; });
    }
    for (const Value* yielded : region.yields) last_uses_[yielded] = ops_.size();
  }

  /// All but the `left_running` last products are finished at the region's end.
  void run(std::size_t left_running = 0) {
    region_.ops.clear();
    for (now_ = 0; now_ < ops_.size(); ++now_) {
      Op& op = *ops_[now_];
      b_.location = op.location;
      finish(needed_by(op, running_, uses_), &op);
      place(op);
    }
    finish(running_.size() - left_running);
    release_unread();
    region_.yields = renamed_(region_.yields);
  }

 private:
  void place(Op& op) {
    const bool holds_others = is_boundary(op);
    if (holds_others || op.code == Opcode::wgmma) work_.clear();
    if (holds_others) release_unread();
    ir::for_each_use(op, [&](Value*& used) { used = renamed_(used); });
    if (holds_others && op.is_loop()) return place_loop(op);
    b_.append(op);
    for (Region& region : holds_others ? std::span(op.regions) : std::span<Region>{})
      WaitPlacer(context_, uses_, region).run();
    if (op.code == Opcode::consume) held_.push_back(op.result());
    if (op.is(trait::elementwise) && registers_of(op.result()->type) > 0 && !fleeting_.contains(op.result()))
      work_.push_back(op.result());
    if (op.code != Opcode::wgmma) return;
    start(op, running_);
    release_unread();
  }

  // What runs on is known by the loop's arguments inside it, and by its results after it.
  void place_loop(Op& loop) {
    Region& body = loop.body();
    const std::vector<Running> products = running_on(loop, uses_);
    WaitPlacer inner(context_, uses_, body);
    ir::Substitution inside;
    ir::Substitution after;
    for (const Running& each : products) {
      context_.remark(*each.product, "runs on into the next trip");
      for (Value* slot : each.slots) {
        if (is_unchanging_in(loop, slot) || inside(slot) != slot) continue;
        loop.operands.push_back(b_.value(Opcode::no_slot, slot->type, {}));
        inner.held_.push_back(context_.function.add_argument(loop, body, slot->type));
        held_.push_back(context_.function.add_result(loop, slot->type));
        body.yields.push_back(slot);
        inside.add(slot, inner.held_.back());
        after.add(slot, held_.back());
      }
    }
    inside.add(body.yields, loop.carried());
    after.add(body.yields, loop.results);
    for (const Running& each : products) {
      inner.running_.push_back(
          {each.product, inside(each.sums), inside(each.slots), last_step_of(each.product->lhs())});
      running_.push_back({each.product, after(each.sums), after(each.slots)});
    }
    inner.run(products.size());
    b_.append(loop);
  }

  void finish(std::size_t count, const Op* next = nullptr) {
    if (count == 0) return;
    // The branch that keeps a wait after the work would cut a chain of products in two, which serialises them.
    const bool is_in_chain = running_[count - 1].sums == nullptr;
    const bool follows_work = pin_work() && !is_in_chain;
    Values tied;
    for (const Running& each : std::span(running_).first(count)) {
      if (each.sums != nullptr) tied.push_back(each.sums);
      // Nothing else would keep the new operand from being computed before the wait.
      if (next != nullptr && each.overwriter == next)
        tied.push_back(std::ranges::max(next->operands, {}, registers_held));
    }
    running_.erase(running_.begin(), running_.begin() + static_cast<std::ptrdiff_t>(count));
    renamed_.add(
        tied,
        b_.op(Opcode::await, ir::types_of(tied), renamed_(tied), {std::ssize(running_), follows_work ? 1 : 0}).results);
    release_unread();
  }

  // Work that was planned to run beside a product must be done before the wait for it.
  bool pin_work() {
    // Less than this hides too little to be worth tying the assembler's hands.
    constexpr std::int64_t least_registers = 16;
    Values work = std::exchange(work_, {});
    std::erase_if(work, [&](const Value* x) {
      return last_uses_[x] < now_ || registers_of(x->type) < least_registers || x->type.element == ElementType::boolean;
    });
    for (Value* x : work) renamed_.add(x, b_.value(Opcode::pin, x->type, {x}));
    return !work.empty();
  }

  // A release may need a fence, so it waits until the warp has started a product or has stopped anyway.
  void release_unread() {
    std::erase_if(held_, [&](Value* slot) {
      const auto reads_it = [&](const Running& each) { return std::ranges::count(each.slots, slot) > 0; };
      const auto last = last_uses_.find(slot);
      if ((last != last_uses_.end() && last->second >= now_) || std::ranges::any_of(running_, reads_it)) return false;
      b_.op(Opcode::release, {}, {slot});
      return true;
    });
  }

  Context& context_;
  const ir::Uses& uses_;
  Region& region_;
  const std::vector<Op*> ops_;
  const ValueSet fleeting_;
  Builder b_;
  /// Positions in `ops_`. A use of a view counts for its whole slot.
  std::unordered_map<const Value*, std::size_t> last_uses_;
  std::size_t now_ = 0;
  /// The oldest first.
  std::vector<Running> running_;
  /// Slots of rings that are still to be released.
  Values held_;
  /// The tiles that were computed since the last product started.
  Values work_;
  /// For each value that a wait or a pin has given back, the one that stands for it from there on.
  ir::Substitution renamed_;
};

}  // namespace

void place_waits(Context& context) {
  if (!ir::has_op(context.function.body, Opcode::wgmma) && !context.schedule().is_specialised()) return;
  const ir::Uses uses(context.function);
  WaitPlacer(context, uses, context.function.body).run();
}

}  // namespace tilery::codegen::gpu
