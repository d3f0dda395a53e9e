#include "codegen/gpu/route.hpp"

#include <algorithm>
#include <bit>

namespace tilery::codegen::gpu {
namespace {

// Past this, shared memory is cheaper.
constexpr std::size_t most_legs = 4;

// The thread and register that hold an element are sums of one term for each axis.
struct Term {
  int thread = 0;
  int reg = 0;
};

struct Source {
  explicit Source(const Type& type) : layout(type.layout.value_or(Layout{})), terms(type.shape.size()) {
    const ir::Registers registers(type.shape, layout);
    for (std::size_t axis = 0; axis < terms.size(); ++axis) {
      ir::Coordinates at(terms.size());
      for (; at[axis] < type.shape[axis]; ++at[axis]) terms[axis].push_back({layout.owner(at), registers.holding(at)});
    }
  }

  /// What a thread's number has in the digits that do not matter here. Of an element's holders, it reads the nearest.
  [[nodiscard]] int replica(int thread) const { return thread - layout.owner(layout.origin(thread, terms.size())); }

  Layout layout;
  std::vector<std::vector<Term>> terms;
};

struct Position {
  std::size_t operand;
  std::int64_t coordinate;
};

// Where, along the operation's axis, a result's element comes from.
std::optional<Position> position_of(const Op& op, std::int64_t i) {
  switch (op.code) {
    case Opcode::slice: return Position{0, op.attributes[1] + i * op.attributes[2]};
    case Opcode::exchange:
      i ^= op.attributes[1];
      return i < op.result()->type.shape[op.axis()] ? std::optional(Position{0, i}) : std::nullopt;
    case Opcode::concat: {
      std::size_t part = 0;
      for (; i >= op.operands[part]->type.shape[op.axis()]; ++part) i -= op.operands[part]->type.shape[op.axis()];
      return Position{part, i};
    }
    default: return Position{0, i};
  }
}

// False if the lane already has another source, from another warp.
bool add_leg(std::vector<Leg>& legs, int lane, std::size_t operand, int reg, int from) {
  const auto matches = [&](const Leg& leg) { return leg.operand == operand && leg.reg == reg; };
  const std::uint32_t bit = 1U << lane;
  for (const Leg& leg : legs) {
    if ((leg.lanes & bit) != 0) return matches(leg) && leg.from[lane] == from;
  }
  auto leg = std::ranges::find_if(legs, matches);
  if (leg == legs.end()) leg = legs.insert(leg, {operand, reg});
  leg->lanes |= bit;
  leg->from[lane] = static_cast<std::uint8_t>(from);
  return legs.size() <= most_legs;
}

}  // namespace

std::optional<int> Leg::xor_mask() const {
  const int first = std::countr_zero(lanes);
  const int mask = from[first] ^ first;
  for (int lane = first; lane < warp_size; ++lane) {
    if ((lanes >> lane & 1) != 0 && (from[lane] ^ lane) != mask) return std::nullopt;
  }
  return mask;
}

std::optional<Route> find_route(const Op& op) {
  const Type& type = op.result()->type;
  const Layout layout = type.layout.value_or(Layout{});
  const ir::Registers registers(type.shape, layout);
  const int moved = op.code == Opcode::convert ? 0 : op.axis();
  std::vector<Source> sources;
  for (const Value* operand : op.operands) sources.emplace_back(operand->type);
  std::vector<ir::Coordinates> offsets(registers.count());
  for (int reg = 0; reg < registers.count(); ++reg) offsets[reg] = registers.offset(reg);

  Route route(offsets.size());
  std::vector<int> replicas(sources.size());
  for (int thread = 0; thread < layout.threads(); ++thread) {
    const ir::Coordinates origin = layout.origin(thread, type.shape.size());
    std::ranges::transform(sources, replicas.begin(), [&](const Source& source) { return source.replica(thread); });
    for (std::size_t reg = 0; reg < offsets.size(); ++reg) {
      const auto at = [&](int axis) { return origin[axis] + offsets[reg][axis]; };
      bool padding = false;
      for (int axis = 0; axis < type.rank(); ++axis) padding = padding || at(axis) >= type.shape[axis];
      const std::optional<Position> position = padding ? std::nullopt : position_of(op, at(moved));
      if (!position) continue;

      Term holder{replicas[position->operand], 0};
      for (int axis = 0; axis < type.rank(); ++axis) {
        const Term& term = sources[position->operand].terms[axis][axis == moved ? position->coordinate : at(axis)];
        holder.thread += term.thread;
        holder.reg += term.reg;
      }
      if (holder.thread / warp_size != thread / warp_size ||
          !add_leg(route[reg], thread % warp_size, position->operand, holder.reg, holder.thread % warp_size)) {
        return std::nullopt;
      }
    }
  }
  return route;
}

}  // namespace tilery::codegen::gpu
