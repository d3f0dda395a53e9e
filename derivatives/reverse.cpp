// A region is replayed for its values, and its operations are then visited from the last to the first. One with regions
// of its own becomes the same kind of operation, which does likewise for those.
#include "derivatives/reverse.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <ranges>
#include <unordered_set>

#include "derivatives/checkpoints.hpp"
#include "derivatives/halos.hpp"
#include "derivatives/normalise.hpp"
#include "derivatives/overwrites.hpp"
#include "derivatives/places.hpp"
#include "derivatives/replay.hpp"
#include "derivatives/shadows.hpp"
#include "derivatives/tile_rules.hpp"
#include "ir/transforms/passes.hpp"

namespace tilery::derivatives {
namespace {

using ir::Builder;
using ir::Region;

/// The gradients so far of the original's values, within one region. One that is missing is zero.
class Gradients {
 public:
  explicit Gradients(const Original& original) : original_(original) {}

  void add(Builder& b, const Value* x, Value* part) {
    if (part == nullptr || !original_.is_active(x)) return;
    Value*& total = totals_[x];
    total = total == nullptr ? part : b.apply(Opcode::add, {total, part});
  }

  void add(Builder& b, std::span<Value* const> values, std::span<Value* const> parts) {
    for (std::size_t i = 0; i < values.size(); ++i) add(b, values[i], parts[i]);
  }

  Value* of(const Value* x) { return totals_[x]; }

  Values or_zeros(Builder& b, const Values& values) {
    Values all;
    for (const Value* x : values) all.push_back(of(x) != nullptr ? of(x) : b.constant(derivative_type(x->type), 0));
    return all;
  }

 private:
  const Original& original_;
  std::unordered_map<const Value*, Value*> totals_;
};

Values joined(Values first, std::span<Value* const> second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

class Puller {
 public:
  explicit Puller(const Original& original) : original_(original), shadows_(original), halos_(original) {}

  void run() {
    ir::Function& function = original_.function;
    Builder b(function, function.body);
    Gradients gradients(original_);
    pull(b, original_.body, gradients);
    remove_dead(function);

    std::unordered_set<const Op*> kept;
    ir::walk(function.body, [&](const Op& op) { kept.insert(&op); });
    ir::walk(function.body, [&](const Op& op) {
      if (op.code != Opcode::launch_seed) return;
      original_.refuse(op,
                       "the gradient needs the original's random numbers, but launch_seed is new at each launch; pass "
                       "the seed as an argument");
    });
    for (const Op* read : stale_) {
      if (!kept.contains(read)) continue;
      original_.refuse(
          *read,
          "the gradient needs this value again, but the kernel's own writes change it; keep it in a tile, or "
          "have an earlier kernel compute it");
    }
    for (const auto& [loop, recomputing, levels] : loops_) {
      std::int64_t bytes = 0;
      for (const Value* x : recomputing->results) bytes += x->type.bytes();
      function.remarks.push_back(
          function.describe(loop->location) +
          (kept.contains(recomputing)
               ? fmt::format(": loop: what it carries is recomputed, from {} checkpoints of {} bytes and no tape",
                             levels, bytes)
               : ": loop: its gradient needs nothing that it carries, and no tape"));
    }
  }

 private:
  struct ReversedLoop {
    const Op* loop;
    const Op* recomputing;
    std::size_t levels;
  };

  void pull(Builder& b, const Region& region, Gradients& gradients) {
    Replay replay(original_, copies_, stale_);
    std::vector<const Op*> made;
    for (const Op* op : region.ops) {
      if (made.emplace_back(replay.copy(b, *op)) == nullptr) continue;
      shadows_.follow(b, *op, *made.back());
      // Finding an extreme's place at once spares keeping its tile.
      if (op->code == Opcode::reduce && original_.is_active(op->result()) && simple_combiner(*op) != Opcode::add)
        chosen_[op] = is_chosen(b, *made.back()).value;
      // An update's load then shares its wait with the values'.
      if (is_only_update(*op)) held_[op] = shadows_.read(b, *made.back());
    }
    for (std::size_t i = made.size(); i-- > 0;) {
      const Op& op = *region.ops[i];
      if (!has_gradient(op, gradients)) continue;
      b.location = op.location;
      if (op.is_loop()) {
        pull_loop(b, op, *made[i], gradients);
      } else if (op.code == Opcode::if_) {
        pull_branch(b, op, gradients);
      } else if (op.code == Opcode::per_element) {
        pull_elements(b, op, gradients);
      } else if (op.code == Opcode::pull_back) {
        copies_.add(op.body().arguments[0], b.cast(gradients.of(op.result()), op.result()->type.element));
        gradients.add(b, op.inputs().subspan(1), Replay(original_, copies_, stale_).copy(b, op.body()));
      } else if (op.is(ir::trait::writes)) {
        gradients.add(b, op.value(), pull_write(b, op, *made[i]));
      } else if (op.is(ir::trait::reads)) {
        pull_read(b, op, *made[i], gradients);
      } else if (const auto chosen = chosen_.find(&op); chosen != chosen_.end()) {
        Value* spread = gradient_of(b, *made[i], 0, gradients.of(op.result()));
        gradients.add(b, op.operands[0], zero_unless({&b, chosen->second}, {&b, spread}).value);
      } else {
        for (std::size_t k = 0; k < op.operands.size(); ++k) {
          if (original_.is_active(op.operands[k]))
            gradients.add(b, op.operands[k], gradient_of(b, *made[i], k, gradients.of(op.result())));
        }
      }
    }
    halos_.finish(b, region, shadows_);
  }

  // Products have no registers to spare for it.
  [[nodiscard]] bool is_only_update(const Op& op) const {
    return op.code == Opcode::load && original_.is_active(op.array()) && !is_local(op.array()) &&
           original_.reads_of(op.array()).size() == 1 && separating_axes(original_, root_of(op.array())) &&
           !multiplies_;
  }

  bool has_gradient(const Op& op, Gradients& gradients) const {
    // A constant that is stored in a local array still ends the gradient of what was there.
    const auto takes_one = [&](const Op& each) {
      return each.is(ir::trait::writes) && original_.is_active(each.array()) &&
             (is_local(each.array()) || original_.is_active(each.value()));
    };
    return takes_one(op) ||
           std::ranges::any_of(op.results, [&](const Value* x) { return gradients.of(x) != nullptr; }) ||
           (op.code != Opcode::pull_back &&
            std::ranges::any_of(op.regions, [&](const Region& each) { return any_op(each, takes_one); }));
  }

  Value* pull_write(Builder& b, const Op& op, const Op& copy) {
    Value* gradient = shadows_.read(b, copy);
    if (!is_local(op.array())) {
      Value* is_replaced = find_overwritten(b, original_, op, copy, copies_, stale_);
      return is_replaced == nullptr ? gradient : zero_if({&b, is_replaced}, {&b, gradient}).value;
    }
    if (op.code != Opcode::atomic_add) shadows_.write(b, copy, b.constant(gradient->type, 0));
    return gradient;
  }

  void pull_read(Builder& b, const Op& op, const Op& copy, Gradients& gradients) {
    Value* gradient = gradients.of(op.result());
    if (original_.is_active(op.pad()))
      gradients.add(b, op.pad(),
                    summed_to(b, zero_if({&b, Shadows::reach(b, copy)}, {&b, gradient}).value, op.pad()->type.shape));
    if (!original_.is_active(op.array()) || halos_.add(b, op, copy, gradient)) return;
    const auto separates = is_local(op.array()) ? std::nullopt : separating_axes(original_, root_of(op.array()));
    if (!separates) return shadows_.add(b, copy, gradient);

    Term is_alone{&b, b.value(Opcode::disjoint, {ir::ElementType::boolean}, {})};
    for (int axis = 0; axis < 3; ++axis) {
      if (!(*separates)[axis])
        is_alone = is_alone & (Term{&b, b.value(Opcode::blocks, {ir::ElementType::i64}, {}, {axis})} <= 1);
    }
    Op& branch = b.op(Opcode::if_, {}, {is_alone.value});
    branch.regions.resize(2);
    Builder alone = b.inside(branch.regions[0]);
    Builder shared = b.inside(branch.regions[1]);
    Value* before = held_.contains(&op) ? held_[&op] : shadows_.read(alone, copy);
    shadows_.write(alone, copy, alone.apply(Opcode::add, {before, gradient}));
    shadows_.add(shared, copy, gradient);
  }

  /// The members of `values` whose `keys` are active.
  [[nodiscard]] Values active(std::span<Value* const> values, std::span<Value* const> keys) const {
    Values chosen;
    for (std::size_t i = 0; i < values.size(); ++i) {
      if (original_.is_active(keys[i])) chosen.push_back(values[i]);
    }
    return chosen;
  }

  void pull_branch(Builder& b, const Op& op, Gradients& gradients) {
    const Values captured = original_.captured_by(op);
    Op& branch = b.op(Opcode::if_, {}, {copies_(op.condition())});
    for (const Region& side : op.regions) {
      Builder inside = b.inside(branch.regions.emplace_back());
      Gradients within(original_);
      for (std::size_t i = 0; i < op.results.size(); ++i)
        within.add(inside, side.yields[i], gradients.of(op.results[i]));
      pull(inside, side, within);
      inside.region().yields = within.or_zeros(inside, captured);
    }
    for (const Value* x : captured) gradients.add(b, x, b.function().add_result(branch, derivative_type(x->type)));
  }

  void pull_elements(Builder& b, const Op& op, Gradients& gradients) {
    const Region& body = op.body();
    const Values captured = original_.captured_by(op);
    Op& made = b.op(op.code, {}, joined(copies_(op.operands), gradients.or_zeros(b, active(op.results, op.results))));
    Builder inside = b.inside(made.regions.emplace_back());
    for (const Value* x : made.operands) b.function().add_argument(made, made.body(), {x->type.element});
    copies_.add(body.arguments, made.body().arguments);
    Gradients within(original_);
    within.add(inside, active(body.yields, op.results), std::span(made.body().arguments).subspan(op.operands.size()));
    pull(inside, body, within);

    made.body().yields = within.or_zeros(inside, joined(active(body.arguments, op.operands), captured));
    for (const Value* x : joined(active(op.operands, op.operands), captured)) {
      Value* each = b.function().add_result(made, op.operands[0]->type.with(widened_float(x->type.element)));
      gradients.add(b, x, summed_to(b, each, x->type.shape));
    }
  }

  /// For an integer that gains the same at each trip: that step. Such a one needs no recomputing.
  [[nodiscard]] std::optional<ir::Number> step_of(const Op& loop, std::size_t i) const {
    const Op* next = loop.body().yields[i]->producer(Opcode::add);
    if (next == nullptr || next->lhs() != loop.carried()[i] || !is_integer(next->lhs()->type.element))
      return std::nullopt;
    return next->rhs()->constant();
  }

  void enter_trip(Builder& b, const Op& loop, const Op& copy, Value* trip, const Values& state) {
    copies_.add(loop.carried(), state);
    for (std::size_t i = 0; i < state.size(); ++i) {
      const auto step = step_of(loop, i);
      if (!step) continue;
      const ir::Type& type = state[i]->type;
      const Term steps{&b, b.broadcast(b.cast(trip, type.element), type.shape)};
      copies_.add(loop.carried()[i], (Term{&b, copy.initial()[i]} + steps * Term{&b, b.constant(type, *step)}).value);
    }
    // A `while` makes a trip only if its condition held.
    loop.code == Opcode::for_ ? copies_.add(loop.counter(), trip)
                              : copies_.add(loop.carried()[0], b.constant(state[0]->type, 1));
  }

  void pull_loop(Builder& b, const Op& loop, const Op& copy, Gradients& gradients) {
    Value* trips = loop.code == Opcode::for_ ? copy.count() : copy.results.back();
    const Checkpoints checkpoints(b, trips, {copy.initial().begin(), copy.initial().end()},
                                  [&](Builder& inside, Value* trip, const Values& state) {
                                    enter_trip(inside, loop, copy, trip, state);
                                    return Replay(original_, copies_, stale_).copy(inside, loop.body());
                                  });
    const Values captured = original_.captured_by(loop);
    const Values sources = joined(active(loop.body().yields, loop.results), captured);
    Values initial = gradients.or_zeros(b, active(loop.results, loop.results));
    for (const Value* x : captured) initial.push_back(b.constant(derivative_type(x->type), 0));

    const auto trip_back = [&](Builder& inside, Value* done, Values carried) {
      Value* trip = (Term{&inside, trips} - 1 - Term{&inside, done}).value;
      const std::span kept = std::span(carried).subspan(sources.size());
      const Values state = checkpoints.state_at(inside, trip, kept);
      loops_.push_back({&loop, inside.region().ops.back(), checkpoints.levels()});
      enter_trip(inside, loop, copy, trip, state);
      Gradients within(original_);
      within.add(inside, sources, carried);
      pull(inside, loop.body(), within);
      return joined(within.or_zeros(inside, joined(active(loop.carried(), loop.results), captured)), kept);
    };
    const Values results = b.loop(trips, joined(initial, checkpoints.carried()), trip_back);
    gradients.add(b, joined(active(loop.initial(), loop.results), captured), results);
  }

  const Original& original_;
  bool multiplies_ = ir::has_op(original_.body, Opcode::mma);
  Shadows shadows_;
  Halos halos_;
  /// For some reads of the original: what their shadows held there.
  std::unordered_map<const Op*, Value*> held_;
  /// For each reduction to an extreme: the element that it took.
  std::unordered_map<const Op*, Value*> chosen_;
  ir::Substitution copies_;
  std::vector<const Op*> stale_;
  std::vector<ReversedLoop> loops_;
};

// The replay is wrong if the original changed what it reads, or if the gradients that it adds are among its inputs. And
// an element that two outputs share would count twice.
void list_what_must_be_apart(const Original& original) {
  ir::Function& function = original.function;
  const std::vector<bool> gets_gradient = ir::written_parameters(function);
  std::vector<bool> is_used(original.body.arguments.size());
  ir::walk(function.body, [&](const Op& op) {
    if (op.accesses_array() && !is_local(op.array())) is_used[parameter_of(op.array())] = true;
  });
  const auto clash = [&](const Value* written, const Value* other) {
    if (gets_gradient[written->index]) return is_used[other->index] && !gets_gradient[other->index];
    const auto& writes = original.writes_of(written);
    if (original.is_active(written) && original.is_active(other) && !original.writes_of(other).empty())
      return !writes.empty();
    return std::ranges::any_of(writes, [&](const Op* write) {
      return std::ranges::any_of(original.reads_of(other), [&](const Op* read) {
        return original.is_active(written) || original.is_active(other) || original.may_follow(*read, *write);
      });
    });
  };
  original.keep_apart(clash);
}

}  // namespace

void pull_back(const Original& original) {
  Puller(original).run();
  list_what_must_be_apart(original);
}

}  // namespace tilery::derivatives
