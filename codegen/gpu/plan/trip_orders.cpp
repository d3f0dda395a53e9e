#include "codegen/gpu/plan/trip_orders.hpp"

#include <algorithm>
#include <numeric>
#include <ranges>
#include <unordered_map>

#include "codegen/gpu/analysis/pressure.hpp"
#include "codegen/gpu/analysis/running.hpp"
#include "codegen/gpu/analysis/storage.hpp"

namespace tilery::codegen::gpu {
namespace {

// These have effects, but only on what their operands and results name.
bool keeps_program_order(const Op& op) {
  constexpr std::array free = {Opcode::wgmma, Opcode::consume, Opcode::put, Opcode::pin};
  const auto is_ordered = [&](const Op& each) {
    return (each.is(trait::effect) || each.accesses_array()) && std::ranges::count(free, each.code) == 0;
  };
  return is_ordered(op) ||
         std::ranges::any_of(op.regions, [&](const Region& region) { return ir::any_op(region, is_ordered); });
}

bool may_write_shared(const Op& op) {
  return op.is(trait::starts_shared_write) || op.is(trait::ends_shared_write) || op.is(trait::control);
}

// Each of a multiprocessor's four schedulers starts one warp's instruction in a cycle, or a function's in eight.
double cycles_of_work(const Op& op, const Schedule& schedule) {
  constexpr double barrier = 60;
  // For each register that goes to TMA: a part of 16 waits for its slot, and then for a fence.
  constexpr double staging = 12;
  if (op.code == Opcode::tma_add || op.code == Opcode::tma_store)
    return staging * static_cast<double>(registers_of(op.value()->type));
  const Value* tile = op.has(OperandName::value) ? op.value()
                      : op.is(trait::combines)   ? op.operands.front()
                      : op.results.empty()       ? nullptr
                                                 : op.result();
  const bool works = op.is(trait::elementwise) || op.is(trait::combines) || op.has(OperandName::value);
  if (tile == nullptr || !works) return 0;
  return static_cast<double>(registers_of(tile->type) * schedule.warps) / 4 * (op.is(trait::math) ? 8 : 1) +
         (op.code == Opcode::put ? barrier : 0);
}

double cycles_of_product(const Op& op) {
  constexpr double tensor_rate = 4096;
  return static_cast<double>(op.result()->type.size() * op.depth() * size_of(op.rhs()->type.element)) / tensor_rate;
}

}  // namespace

TripGraph::TripGraph(const Op& loop, const ir::Uses& uses)
    : ops(loop.body().ops),
      is_delayed(ops.size()),
      loop_(&loop),
      fleeting_(fleeting_tiles(loop.body(), uses)),
      needs_(ops.size()) {
  std::unordered_map<const Op*, int> positions;
  std::unordered_map<const Op*, std::vector<int>> touching_buffer;
  std::vector<std::uint64_t> reached(ops.size());
  int last_ordered = -1;
  for (int i = 0; i < std::ssize(ops); ++i) {
    Op& op = *ops[i];
    const auto need = [&](const Op* earlier, bool waits) {
      if (const auto found = positions.find(earlier); found != positions.end())
        needs_[i].push_back({found->second, waits && is_product(found->second)});
    };
    ir::for_each_use(op, [&](const Value* used) {
      need(used->producer(), !continues(op, used, uses));
      const Op* buffer = used->type.is_shared() && !op.is(trait::names_shared) ? storage_of(used) : nullptr;
      if (buffer == nullptr || buffer->code != Opcode::buffer) return;
      for (const int other : touching_buffer[buffer]) {
        if (may_write_shared(op) || may_write_shared(*ops[other])) need(ops[other], true);
      }
      touching_buffer[buffer].push_back(i);
    });
    if (keeps_program_order(op) && last_ordered >= 0) need(ops[last_ordered], false);
    if (keeps_program_order(op)) last_ordered = i;
    // A product takes its accumulator's registers, so the others that use it come first.
    for (const Op* user :
         is_product(i) && !op.accumulator()->constant() ? uses.of(op.accumulator()) : std::span<Op* const>{})
      need(user, false);
    for (const Edge& edge : needs_[i]) reached[i] |= reached[edge.from];
    if (is_product(i)) {
      earlier_products_.push_back(reached[i]);
      reached[i] |= std::uint64_t{1} << products.size() % 64;
      products.push_back(i);
    }
    positions[&op] = i;
  }
}

TripGraph TripGraph::with_delayed(int product, std::size_t carried) const {
  TripGraph delayed = *this;
  const Op* last_step = ops[product]->lhs()->type.is_tile() ? last_step_of(ops[product]->lhs()) : nullptr;
  std::erase_if(delayed.needs_[product], [&](const Edge& edge) { return !ops[edge.from]->result()->type.is_shared(); });
  delayed.is_delayed[product] = true;
  for (int i = product; i >= 0; --i) {
    for (const Edge& edge : delayed.is_delayed[i] ? delayed.needs_[i] : std::vector<Edge>{})
      delayed.is_delayed[edge.from] = true;
  }
  for (int i = 0; i < std::ssize(ops); ++i) {
    bool waits = ops[i] == last_step;
    ir::for_each_use(*ops[i], [&](const Value* used) { waits = waits || used == loop_->carried()[carried]; });
    if (waits && i != product) delayed.needs_[i].push_back({product, true});
  }
  return delayed;
}

std::vector<std::vector<int>> TripGraph::product_orders(std::size_t most) const {
  std::vector<std::vector<int>> orders;
  std::vector<int> order;
  products.size() > 64 ? orders.push_back(products) : add_orders(order, most, orders);
  return orders;
}

void TripGraph::add_orders(std::vector<int>& order, std::size_t most, std::vector<std::vector<int>>& orders) const {
  if (order.size() == products.size()) return orders.push_back(order);
  std::uint64_t started = 0;
  for (std::size_t k = 0; k < products.size(); ++k)
    started |= std::uint64_t{std::ranges::count(order, products[k]) > 0 ? 1U : 0U} << k;
  for (std::size_t k = 0; k < products.size() && orders.size() < most; ++k) {
    if ((started >> k & 1) != 0 || (earlier_products_[k] & ~started) != 0) continue;
    order.push_back(products[k]);
    add_orders(order, most, orders);
    order.pop_back();
  }
}

// Gap g is just before the g-th product. Work goes in the gap of the first product that needs it, or in an earlier one
// if the warps would otherwise wait there with it still undone.
std::vector<int> TripGraph::arrange(const std::vector<int>& product_order, bool as_written) const {
  const int count = static_cast<int>(ops.size());
  const int last_gap = static_cast<int>(product_order.size());
  std::vector<int> rank(count, -1);
  for (int g = 0; g < last_gap; ++g) rank[product_order[g]] = g;

  // For each operation: the latest product that must have started, and the latest that must have finished.
  std::vector<int> started(count, -1);
  std::vector<int> finished(count, -1);
  for (int i = 0; i < count; ++i) {
    for (const auto [from, waits] : needs_[i]) {
      started[i] = std::max({started[i], rank[from], is_product(from) ? -1 : started[from]});
      finished[i] = std::max({finished[i], waits ? rank[from] : -1, is_product(from) ? -1 : finished[from]});
    }
    if (is_product(i) && started[i] >= rank[i]) return {};
  }
  std::vector<int> gap(count, last_gap);
  for (int i = count; i-- > 0;) {
    if (is_product(i)) gap[i] = rank[i];
    if (as_written && !is_product(i))
      gap[i] = static_cast<int>(std::ranges::lower_bound(products, i) - products.begin());
    for (const Edge& edge : needs_[i]) gap[edge.from] = std::min(gap[edge.from], gap[i]);
  }
  std::vector<int> awaited_in(last_gap + 1, -1);
  for (int i = 0; i < count; ++i) awaited_in[gap[i]] = std::max(awaited_in[gap[i]], finished[i]);
  for (int i = 0; i < count; ++i) {
    for (int g = started[i] + 1; g < gap[i] && finished[i] >= 0 && !is_product(i); ++g) {
      if (awaited_in[g] > finished[i]) gap[i] = g;
    }
  }

  // What depends on no product is made just before its first use, so that it holds its registers briefly. A small read
  // is the exception: it need not follow a wait, and its slot may then be freed sooner.
  constexpr std::int64_t few_registers = 4;
  const auto is_small_read = [&](int i) {
    return ops[i]->code == Opcode::get && registers_of(ops[i]->result()->type) <= few_registers;
  };
  const auto is_eager = [&](int i) {
    return is_product(i) || started[i] >= 0 || is_small_read(i) || keeps_program_order(*ops[i]);
  };
  std::vector<int> roots(count);
  std::iota(roots.begin(), roots.end(), 0);
  std::ranges::stable_sort(roots, {}, [&](int i) {
    return is_eager(i) ? std::tuple{gap[i], is_product(i), finished[i]} : std::tuple{last_gap, true, 0};
  });
  std::vector<int> order;
  std::vector<bool> is_placed(count);
  const std::function<void(int)> place = [&](int i) {
    if (is_placed[i]) return;
    is_placed[i] = true;
    for (const Edge& edge : needs_[i]) place(edge.from);
    order.push_back(i);
  };
  std::ranges::for_each(roots, place);
  return order;
}

double TripGraph::cycles(const std::vector<int>& order, const Schedule& schedule) const {
  std::vector<double> ends(ops.size());
  double now = 0;
  double tensor_cores_free = 0;
  double first_trip = 0;
  for (int trip = 0; trip < 2; ++trip) {
    first_trip = std::max(now, tensor_cores_free);
    for (const int i : order) {
      for (const auto [from, waits] : needs_[i]) now = std::max(now, waits ? ends[from] : 0);
      if (is_product(i)) ends[i] = tensor_cores_free = std::max(now, tensor_cores_free) + cycles_of_product(*ops[i]);
      now += cycles_of_work(*ops[i], schedule);
    }
  }
  return std::max(now, tensor_cores_free) - first_trip;
}

std::int64_t TripGraph::registers(const std::vector<int>& order) const {
  const int count = static_cast<int>(order.size());
  // For each value, the positions in `order` from which, and until which, it has registers.
  std::unordered_map<const Value*, std::pair<int, int>> spans;
  const auto use = [&](const Value* x, int until) {
    auto& [first, last] = spans.try_emplace(x, 0, 0).first->second;
    const bool is_from_outside = x->owner != loop_ && std::ranges::count(ops, x->owner) == 0;
    last = std::max(last, is_from_outside ? count : until);
  };
  std::vector<int> running;
  const auto finish = [&](std::size_t how_many, int at) {
    for (const int product : std::span(running).first(how_many)) {
      if (!is_delayed[product]) use(ops[product]->lhs(), at);
    }
    running.erase(running.begin(), running.begin() + static_cast<std::ptrdiff_t>(how_many));
  };
  std::int64_t from_last_trip = 0;
  for (int at = 0; at < count; ++at) {
    const int i = order[at];
    for (const auto [from, waits] : needs_[i]) {
      if (const auto found = std::ranges::find(running, from); waits && found != running.end())
        finish(found - running.begin() + 1, at);
    }
    if (is_product(i)) running.push_back(i);
    if (is_delayed[i]) continue;
    for (const Value* used : ops[i]->operands) use(used, at);
    for (const Region& region : ops[i]->regions) {
      for (const Value* yielded : region.yields) {
        if (spans.contains(yielded)) use(yielded, at);
      }
    }
    for (const Value* result : ops[i]->results) spans[result] = {at, at};
  }
  finish(running.size(), count);
  for (const int product : products) {
    if (!is_delayed[product]) continue;
    from_last_trip += registers_of(ops[product]->lhs()->type);
    spans.erase(ops[product]->lhs());
    use(ops[product]->accumulator(), count);
  }
  for (const Value* yielded : loop_->body().yields) {
    if (spans.contains(yielded)) use(yielded, count);
  }
  std::vector<std::int64_t> changes(count + 1);
  for (const auto& [x, span] : spans) {  // NOLINT(bugprone-nondeterministic-pointer-iteration-order): only sums
    if (fleeting_.contains(x)) continue;
    changes[span.first] += registers_held(x);
    changes[span.second] -= registers_held(x);
  }
  std::partial_sum(changes.begin(), changes.end(), changes.begin());
  return std::ranges::max(changes) + from_last_trip;
}

}  // namespace tilery::codegen::gpu
