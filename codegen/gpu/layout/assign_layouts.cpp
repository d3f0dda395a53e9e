// Rebuilds the function with layouts. Each operation asks for its operands in the layouts that it works in, and gets a
// conversion, or for a cheap tile a fresh copy, where the operand is in another.
#include <algorithm>
#include <map>
#include <utility>

#include "codegen/gpu/analysis/layouts.hpp"
#include "codegen/gpu/analysis/swizzle.hpp"
#include "codegen/gpu/layout/propagate.hpp"
#include "codegen/gpu/passes.hpp"

namespace tilery::codegen::gpu {
namespace {

bool needs_layout(const Value* x) { return x->type.is_tile() && !x->type.is_scalar(); }

class Assigner {
 public:
  explicit Assigner(Context& context)
      : context_(context), function_(context.function), ranges_(function_), proposals_(context, ranges_) {}

  void run() {
    Region old;
    std::swap(old.ops, function_.body.ops);
    rebuild(old, function_.body, {});
  }

 private:
  struct Scope {
    Builder builder;
    std::map<std::pair<const Value*, Layout>, Value*> versions{};
  };

  struct Home {
    Value* value;
    std::size_t depth;
  };

  static bool is_remade(const Value* x, const Proposals& proposals) {
    return proposals.is_free(x) || (needs_layout(x) && x->producer(Opcode::broadcast) != nullptr);
  }

  // A few quotients are better made where the kernel makes them, which may be before the loop that uses them.
  static bool is_worth_holding(const Value* x, const Type& type) {
    constexpr int few = 16;
    return x->producer()->is(trait::divides) && ir::Registers(type.shape, type.layout.value()).count() <= few;
  }

  void define(const Values& old, const Values& made) {
    for (std::size_t i = 0; i < old.size(); ++i) homes_[old[i]] = {made[i], scopes_.size() - 1};
  }

  // The layout in which a tile costs nothing more.
  Layout natural(const Value* x) {
    const auto home = homes_.find(x);
    return home != homes_.end() && home->second.value->type.layout ? *home->second.value->type.layout
                                                                   : proposals_.of(x);
  }

  Value* demand(Value* x, const Layout& wanted) {
    const auto home = homes_.find(x);
    if (!needs_layout(x)) return home == homes_.end() ? x : home->second.value;
    const Type type = x->type.with(wanted);
    if (home != homes_.end() && home->second.value->type == type) return home->second.value;
    const std::pair key{static_cast<const Value*>(x), wanted.fitted(type.shape)};
    for (std::size_t depth = 0; depth <= here_; ++depth) {
      if (const auto found = scopes_[depth].versions.find(key); found != scopes_[depth].versions.end())
        return found->second;
    }
    if (home == homes_.end()) {
      const std::size_t of_user = std::exchange(here_, is_worth_holding(x, type) ? depths_.at(x) : here_);
      Value* made = remake(*x->producer(), type, key.second);
      return scopes_[std::exchange(here_, of_user)].versions[key] = made;
    }
    // A conversion goes in the region that defines the tile, and so stays out of loops that only use it.
    Scope& scope = scopes_[home->second.depth];
    Builder b = scope.builder;
    b.location = scopes_.back().builder.location;
    // What was read from a slot is still there.
    const Op* read = home->second.value->producer(Opcode::get);
    return scope.versions[key] = read != nullptr ? b.value(Opcode::get, type, read->operands)
                                                 : b.value(Opcode::convert, type, {home->second.value});
  }

  Value* remake(const Op& op, const Type& type, const Layout& layout) {
    const bool same_layout = op.operands.empty() || op.is(trait::elementwise);
    const Layout source = same_layout ? layout : source_layout(op, layout).value_or(proposals_.of(op.input()));
    return emit(op, demand_all(op.operands, source), {type}).result();
  }

  Values demand_all(const Values& values, const Layout& layout) {
    Values result;
    for (Value* x : values) result.push_back(demand(x, layout));
    return result;
  }

  Op& emit(const Op& op, const Values& operands, const std::vector<Type>& results) {
    Op& made = scopes_[here_].builder.op(op.code, results, operands, op.attributes);
    made.text = op.text;
    made.location = op.location;
    return made;
  }

  static std::vector<Type> typed(const Values& values, const Layout& layout) {
    std::vector<Type> types;
    for (const Value* x : values) types.push_back(needs_layout(x) ? x->type.with(layout) : x->type);
    return types;
  }

  // A memory operation takes the layout that its tile has anyway, unless that would waste most of each sector.
  Layout memory_layout(const Op& op) {
    const Value* tile = accessed(op);
    if (tile->type.size() == 1) return proposals_.of(tile);
    Layout best = proposals_.for_memory(op);
    if (!tile->type.is_tile() || proposals_.is_free(tile)) return best;
    Layout given = natural(tile);
    const AccessPattern access = analyse_access(function_, ranges_, op);
    if (access.axis < 0 || proposals_.is_for_edges(op) || tile->type.size() <= 2L * context_.schedule().threads())
      return given;
    // Sums that TMA can send are left to `stage_stores`. In other rows, they would each write a part of a sector.
    const Schedule& schedule = context_.schedule();
    if (op.code == Opcode::store && has_fragment_lanes(given) && schedule.is_specialised())
      return access.width * size_of(tile->type.element) == 16 ? given : best;
    if (op.code == Opcode::store_add && has_fragment_lanes(given) && schedule.staged_stores) return given;
    // The cache looks up one line in a cycle, so past 8 of them a trip through shared memory is cheaper.
    const bool is_scattered =
        lines_reached(tile->type.with(given), access) > 8 && lines_reached(tile->type.with(best), access) <= 8;
    if (is_scattered && !has_fragment_lanes(given) && schedule.stages == 1) return best;
    const std::int64_t enough =
        std::min<std::int64_t>(op.is(trait::writes) ? 32 : 16, contiguous_bytes(tile->type.with(best), access));
    return contiguous_bytes(tile->type.with(given), access) >= enough ? given : best;
  }

  // The layout that all the parts of a `concat` have, if it occupies every thread and they need only follow one
  // another.
  std::optional<Layout> layout_of_parts(const Op& concat) {
    const Layout layout = natural(concat.inputs().front());
    const auto follows = [&](const Value* x) {
      return !proposals_.is_free(x) && natural(x) == layout &&
             x->type.shape[concat.axis()] % layout.period(concat.axis()) == 0;
    };
    const bool is_thinner =
        proposals_.of(concat.result()).period(concat.axis()) > concat.inputs().front()->type.shape[concat.axis()];
    return is_thinner && std::ranges::all_of(concat.inputs(), follows) &&
                   std::ranges::none_of(layout.digits, &ir::Digit::replicates)
               ? std::optional(layout)
               : std::nullopt;
  }

  // The layout of the operation's results, and of its operands too unless it moves elements.
  Layout working_layout(const Op& op) {
    if (op.accesses_array()) return memory_layout(op);
    if (op.is(trait::tensor_core)) return proposals_.for_product(op);
    if (op.code == Opcode::per_element && op.results.empty()) return proposals_.for_elements(op);
    if (op.code == Opcode::reduce) {
      const auto held = std::ranges::find_if(op.operands, [&](const Value* x) { return !proposals_.is_free(x); });
      return natural(held == op.operands.end() ? op.inputs().front() : *held);
    }
    if (op.code == Opcode::concat) {
      if (const std::optional<Layout> own = layout_of_parts(op)) return *own;
    }
    if (!op.results.empty()) return needs_layout(op.results[0]) ? proposals_.of(op.results[0]) : Layout{};
    return op.operands.empty() || !needs_layout(op.operands.back()) ? Layout{} : natural(op.operands.back());
  }

  // A tile that is taken apart is converted once, for all its slices.
  Layout layout_to_slice(const Op& slice) {
    const Layout own = natural(slice.input());
    const std::optional<Layout> other = proposals_.for_slices(slice.input());
    return other && !takes_registers(slice, own) ? *other : own;
  }

  void simple(const Op& op) {
    const Layout layout = working_layout(op);
    Values operands;
    std::vector<Type> results = typed(op.results, layout);
    for (std::size_t i = 0; i < op.operands.size(); ++i) {
      Value* x = op.operands[i];
      Layout wanted = layout;
      if (needs_layout(x)) {
        switch (op.code) {
          case Opcode::mma_sync:
          case Opcode::wgmma:
            if (i == op.position(OperandName::lhs)) wanted = a_layout(layout, x->type.rank(), x->type.element);
            break;
          case Opcode::permute:
          case Opcode::reshape:
            wanted = natural(x);
            if (const auto kept = result_layout(op, wanted)) results = typed(op.results, *kept);
            break;
          case Opcode::slice:
            wanted = proposals_.is_free(x) ? layout : layout_to_slice(op);
            if (proposals_.for_slices(x) && takes_registers(op, wanted))
              results = typed(op.results, sliced(wanted, op));
            break;
          case Opcode::concat:
          case Opcode::take:
            wanted = proposals_.is_free(x) || (op.code == Opcode::take && i == op.position(OperandName::indices))
                         ? layout
                         : natural(x);
            break;
          default: break;
        }
      }
      operands.push_back(demand(x, wanted));
    }
    Op& made = emit(op, operands, results);
    for (const Region& of_scalars : op.regions) {
      ir::Substitution renamed;
      for (Op* inner : of_scalars.ops) ir::for_each_use(*inner, [&](Value* x) { renamed.add(x, demand(x, {})); });
      for (Value* x : of_scalars.yields) renamed.add(x, demand(x, {}));
      scopes_.back().builder.clone_region(of_scalars, made, renamed);
    }
    define(op.results, made.results);
  }

  void control(const Op& op) {
    std::vector<Layout> layouts;
    Op& made = function_.new_op(op.code, op.location);
    made.attributes = op.attributes;
    if (op.code == Opcode::for_ || op.code == Opcode::if_) made.operands.push_back(demand(op.decider(), {}));
    for (std::size_t i = 0; i < op.results.size(); ++i) {
      const Layout& layout =
          layouts.emplace_back(needs_layout(op.results[i]) ? proposals_.of(op.results[i]) : Layout{});
      function_.add_result(made, typed({op.results[i]}, layout)[0]);
      if (op.is_loop()) made.operands.push_back(demand(op.initial()[i], layout));
    }
    made.regions.resize(op.regions.size());
    if (op.is_loop()) {
      for (const Value* operand : made.operands) function_.add_argument(made, made.body(), operand->type);
    }
    for (std::size_t i = 0; i < op.regions.size(); ++i) rebuild(op.regions[i], made.regions[i], layouts);
    scopes_.back().builder.append(made);
    define(op.results, made.results);
  }

  void rebuild(const Region& from, Region& to, const std::vector<Layout>& yielded) {
    here_ = scopes_.size();
    scopes_.push_back({Builder(function_, to)});
    define(from.arguments, to.arguments);
    for (const Op* op : from.ops) {
      scopes_.back().builder.location = op->location;
      if (op->is(trait::control)) {
        control(*op);
      } else if (op->results.size() == 1 && is_remade(op->result(), proposals_)) {
        depths_[op->result()] = here_;
      } else {
        simple(*op);
      }
    }
    for (std::size_t i = 0; i < yielded.size(); ++i) to.yields.push_back(demand(from.yields[i], yielded[i]));
    scopes_.pop_back();
    --here_;
  }

  Context& context_;
  ir::Function& function_;
  ir::Ranges ranges_;
  Proposals proposals_;
  std::deque<Scope> scopes_;
  /// The scope that new operations go to.
  std::size_t here_ = 0;
  std::unordered_map<const Value*, Home> homes_;
  /// For a tile that is made anew for each use: the scope in which the kernel makes it.
  std::unordered_map<const Value*, std::size_t> depths_;
};

}  // namespace

void assign_layouts(Context& context) { Assigner(context).run(); }

}  // namespace tilery::codegen::gpu
