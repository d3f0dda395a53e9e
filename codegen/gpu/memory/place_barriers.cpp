// Follows the accesses that have been made since the last barrier, to shared memory and to arrays alike, and puts a
// barrier before any that conflicts with one of them. All that it knows of an operation is its traits.
#include <algorithm>
#include <map>
#include <unordered_set>

#include "codegen/gpu/analysis/access.hpp"
#include "codegen/gpu/analysis/storage.hpp"
#include "codegen/gpu/analysis/views.hpp"
#include "codegen/gpu/passes.hpp"
#include "ir/analysis/effects.hpp"
#include "ir/analysis/uses.hpp"

namespace tilery::codegen::gpu {
namespace {

// Each access is compared with all pending ones, so a barrier after this many keeps the pass's time linear.
constexpr std::size_t most_pending = 64;

struct Pending {
  /// Buffers, and whether each was written.
  std::map<const Op*, bool> buffers;
  /// Operations on arrays, and whether each may have been in an earlier trip of a loop.
  std::map<const Op*, bool> accesses;

  void merge(const Pending& other) {
    for (const auto& [buffer, written] : other.buffers) buffers[buffer] |= written;
    for (const auto& [access, earlier] : other.accesses) accesses[access] |= earlier;
  }

  bool operator==(const Pending&) const = default;
};

class BarrierPlacer {
 public:
  explicit BarrierPlacer(ir::Function& function)
      : function_(function), ranges_(function), effects_(function), uses_(function) {
    ir::walk(function.body, [&](const Op& op) {
      if (op.code == Opcode::per_element) ir::walk(op.body(), [&](const Op& inner) { diverging_.insert(&inner); });
      for (Value* x : op.operands) {
        if (!x->type.is_shared()) continue;
        if (op.is(trait::reads_shared) && !op.is(trait::async_proxy)) read_by_threads_.insert(whole_slot(x));
        if (op.is(trait::reads_shared | trait::async_proxy) && buffer_of(x) != nullptr)
          asynchronously_read_.insert(buffer_of(x));
      }
    });
  }

  void place(Region& region, Pending& pending) {
    Builder b(function_, region);
    for (Op* op : std::exchange(region.ops, {})) {
      b.location = op->location;
      if (conflicts(*op, pending)) {
        b.op(Opcode::barrier, {}, {});
        pending = {};
      }
      b.append(*op);
      record(*op, pending);
      if (op->is(trait::control)) control(*op, pending);
    }
  }

  // Ordinary accesses and those of TMA or `wgmma` take different paths, which only a fence orders.
  void fence(Region& region) {
    Builder b(function_, region);
    for (Op* op : std::exchange(region.ops, {})) {
      for (Region& inner : op->regions) fence(inner);
      b.location = op->location;
      if (op->code == Opcode::release && is_read_by_threads(op->slot())) b.op(Opcode::fence, {}, {});
      b.append(*op);
      const auto is_read_asynchronously = [&](const Value* x) { return asynchronously_read_.contains(buffer_of(x)); };
      if (op->is(trait::ends_shared_write) && std::ranges::any_of(op->operands, is_read_asynchronously))
        b.op(Opcode::fence, {}, {});
    }
  }

 private:
  static const Op* buffer_of(const Value* x) {
    const Op* storage = x->type.is_shared() ? storage_of(x) : nullptr;
    return storage != nullptr && !storage->is(trait::orders_itself) ? storage : nullptr;
  }

  // A slot that a loop carries is followed back to the trip that took it.
  bool is_read_by_threads(const Value* slot) const {
    if (const Op* loop = slot->owner; loop->is_loop()) slot = loop->body().yields[*slot->yield_position()];
    return read_by_threads_.contains(slot);
  }

  static bool overlap(const Op* a, const Op* b) {
    return a->offset() < b->offset() + storage_bytes(*b) && b->offset() < a->offset() + storage_bytes(*a);
  }

  bool orders_arrays(const Op& op) const {
    if (op.code == Opcode::local) return true;
    return op.accesses_array() && !op.is(trait::orders_itself) && !effects_.is_unchanging(op.array());
  }

  // Whether each of its elements has an address of its own, which no other array has.
  bool is_distinct(const Value* array) const { return function_.launch_facts.disjoint || ir::is_local(array); }

  // Whether every element that both touch is touched by one and the same thread.
  bool same_threads(const Op& a, const Op& b, bool same_trip) {
    if (diverging_.contains(&a) || diverging_.contains(&b)) return false;
    const Type& type = accessed_type(a);
    if (!is_distinct(a.array()) || !is_tiled(a) || !is_tiled(b) || a.array() != b.array()) return false;
    if (type != accessed_type(b) || a.axes() != b.axes()) return false;
    // An atomic on a byte also touches its neighbour, which may be another thread's.
    if (size_of(type.element) == 1 && (a.code == Opcode::store_add || b.code == Opcode::store_add)) return false;
    // Only the first of an element's holders stores, but all of them load.
    const bool replicated = !type.layout || std::ranges::any_of(type.layout->digits, &ir::Digit::replicates);
    if (replicated && (a.code == Opcode::load || b.code == Opcode::load)) return false;
    return (same_trip && std::ranges::equal(a.at(), b.at())) ||
           (starts_on_tile(ranges_, a) && starts_on_tile(ranges_, b));
  }

  // Like updates whose results go unused give the same in any order.
  bool commute(const Op& a, const Op& b) const {
    const auto is_blind = [&](const Op& op) { return op.results.empty() || uses_.of(op.result()).empty(); };
    const auto kind = [](const Op& op) { return op.code == Opcode::store_add ? Opcode::atomic_add : op.code; };
    return kind(a) == kind(b) && a.is(trait::commutes) && is_blind(a) && is_blind(b) && is_distinct(a.array());
  }

  // A `local` writes its zeros, where an earlier one that has ended may have been.
  static bool clears(const Op& local, const Op& other) {
    const Op* used = other.code == Opcode::local ? &other : ir::root_of(other.array())->owner;
    return used != nullptr && local.offset() < used->offset() + local_bytes(*used) &&
           used->offset() < local.offset() + local_bytes(local);
  }

  bool conflicts(const Op& op, const Pending& pending) {
    // Its elements need no order among themselves, so all that it does is one step.
    if (op.code == Opcode::per_element)
      return ir::any_op(op.body(), [&](const Op& inner) { return conflicts(inner, pending); });
    const bool writes = op.is(trait::starts_shared_write);
    for (const Value* x : op.operands) {
      const Op* buffer = writes || op.is(trait::reads_shared) ? buffer_of(x) : nullptr;
      if (buffer == nullptr) continue;
      for (const auto& [other, written] : pending.buffers) {
        if ((written || writes) && overlap(buffer, other)) return true;
      }
    }
    if (!orders_arrays(op)) return false;
    if (pending.accesses.size() >= most_pending) return true;
    return std::ranges::any_of(pending.accesses, [&](const auto& entry) {
      const Op& earlier = *entry.first;
      if (op.code == Opcode::local) return clears(op, earlier);
      if (earlier.code == Opcode::local) return clears(earlier, op);
      if (ir::releases(op) || ir::acquires(earlier)) return true;
      return (op.is(trait::writes) || earlier.is(trait::writes)) && effects_.may_alias(op.array(), earlier.array()) &&
             !same_threads(earlier, op, !entry.second) && !commute(earlier, op);
    });
  }

  void record(const Op& op, Pending& pending) const {
    if (op.code == Opcode::per_element) ir::walk(op.body(), [&](const Op& inner) { record(inner, pending); });
    if (op.is(trait::synchronises)) pending = {};
    if (orders_arrays(op)) pending.accesses.emplace(&op, false);
    if (op.is(trait::ends_async_reads)) {
      for (const Op* buffer : asynchronously_read_) pending.buffers.emplace(buffer, false);
    }
    const bool writes = op.is(trait::ends_shared_write);
    if (!writes && !op.is(trait::reads_shared)) return;
    for (const Value* x : op.operands) {
      if (const Op* buffer = buffer_of(x)) pending.buffers[buffer] |= writes;
    }
  }

  void control(Op& op, Pending& pending) {
    if (!op.is_loop()) {
      const Pending before = std::exchange(pending, {});
      for (Region& region : op.regions) {
        Pending side = before;
        place(region, side);
        pending.merge(side);
      }
      return;
    }
    // What is pending at the top grows with each round, so this ends.
    for (std::optional<Pending> top; top != pending;) {
      top = pending;
      Pending end = pending;
      place(op.body(), end);
      if (op.code == Opcode::for_ && op.over_grid()) end.accesses.clear();
      for (auto& [access, earlier] : end.accesses) earlier = true;
      pending.merge(end);
    }
  }

  ir::Function& function_;
  ir::Ranges ranges_;
  ir::Effects effects_;
  ir::Uses uses_;
  std::unordered_set<const Op*> asynchronously_read_;
  /// What is inside a `per_element`.
  std::unordered_set<const Op*> diverging_;
  std::unordered_set<const Value*> read_by_threads_;
};

}  // namespace

void place_barriers(Context& context) {
  BarrierPlacer placer(context.function);
  Pending pending;
  placer.fence(context.function.body);
  placer.place(context.function.body, pending);
}

}  // namespace tilery::codegen::gpu
