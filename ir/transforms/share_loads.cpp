// Loads that are one another, shifted by a few elements, become one load with a halo and a slice each.
#include <algorithm>
#include <deque>
#include <map>

#include "ir/analysis/effects.hpp"
#include "ir/analysis/shifts.hpp"
#include "ir/transforms/parts.hpp"
#include "ir/transforms/passes.hpp"
#include "ir/transforms/raise.hpp"

namespace tilery::ir {
namespace {

// Up to about this many reads of each element, the cache serves them as fast as a halo would.
constexpr double least_reuse = 2.5;

struct Member {
  const Op* load;
  Shifted place;
};

using Members = std::vector<Member>;

// The box around some loads. The first of them covers the others.
struct Halo {
  explicit Halo(Members loads) : members(std::move(loads)), type(members.front().load->result()->type) {
    for (int axis = 0; axis < type.rank() && type.size() <= max_tile_elements; ++axis) {
      const auto [least, most] =
          std::ranges::minmax(members, {}, [&](const Member& each) { return each.place.shift[axis]; });
      start.push_back(least.place.shift[axis]);
      type.shape[axis] += most.place.shift[axis] - start.back();
    }
  }

  [[nodiscard]] double reuse() const {
    return static_cast<double>(std::ssize(members) * members.front().load->result()->type.size()) /
           static_cast<double>(type.size());
  }

  Value* slice_for(Builder& b, const Op& load) {
    if (value == nullptr) {
      value = members.front().load->result();
      for (int axis = 0; axis < type.rank(); ++axis)
        value = Part(b, b.index(start[axis] - members.front().place.shift[axis]), type.shape[axis]).of(value, axis);
    }
    const Shape& shift = std::ranges::find(members, &load, &Member::load)->place.shift;
    Value* part = value;
    for (int axis = 0; axis < type.rank(); ++axis)
      part = b.slice(part, axis, shift[axis] - start[axis], load.result()->type.shape[axis]);
    return part;
  }

  Members members;
  Type type;
  Shape start;
  Value* value = nullptr;
};

class LoadSharer {
 public:
  LoadSharer(Function& function, const HaloLimits& limits)
      : function_(function), limits_(limits), effects_(function), ranges_(function) {}

  void run() {
    find(function_.body);
    if (halos_.empty()) return;
    Rewriter b(function_);
    b.run([&](const Op& op) {
      if (const auto found = halo_of_.find(&op); found != halo_of_.end()) b.replace({found->second->slice_for(b, op)});
    });
    remove_dead(function_);
  }

 private:
  void find(Region& region) {
    std::map<std::vector<std::int64_t>, Members> alike;
    for (Op* op : region.ops) {
      for (Region& inner : op->regions) find(inner);
      const bool reads = (op->code == Opcode::load || op->code == Opcode::gather) && effects_.is_movable(*op);
      if (!reads || op->result()->type.size() < limits_.least_elements) continue;
      if (const std::optional<Shifted> place = as_shifted(*op, ranges_)) alike[place->form].push_back({op, *place});
    }
    for (auto& [form, members] : alike) share(region, std::move(members));
  }

  void share(Region& region, Members members) {
    if (members.size() < 3) return;
    const auto guards = [](const Member& each) {
      return std::ranges::count_if(each.place.guards, [](const Guard& guard) { return !guard.form.empty(); });
    };
    std::ranges::stable_sort(members, std::greater{}, guards);
    const Shifted first = members.front().place;
    if (divide(region, members, [&](const Member& each) { return first.covers(each.place); })) return;
    Halo halo(members);
    const bool fits = halo.type.bytes() <= limits_.bytes && halo.type.size() <= limits_.most_elements;
    if (halo.reuse() >= least_reuse && fits && bring_forward(region, halo)) return adopt(std::move(halo));
    // The box around a star is mostly empty. Its middle plane is not, and neither is the line through that.
    for (std::size_t axis = 0; axis < first.shift.size(); ++axis) {
      std::map<std::int64_t, int> counts;
      for (const Member& each : members) ++counts[each.place.shift[axis]];
      const std::int64_t usual =
          std::ranges::max_element(counts, {}, [](const auto& each) { return each.second; })->first;
      if (counts[usual] > 1 &&
          divide(region, members, [&](const Member& each) { return each.place.shift[axis] == usual; }))
        return;
    }
  }

  // False if the test holds for all of them.
  bool divide(Region& region, Members members, const std::function<bool(const Member&)>& test) {
    const auto others = std::ranges::stable_partition(members, test);
    if (others.empty()) return false;
    share(region, {members.begin(), others.begin()});
    share(region, {others.begin(), others.end()});
    return true;
  }

  // The halo is made from the first load's operands, where the earliest load stands. False if those cannot be there.
  bool bring_forward(Region& region, const Halo& halo) const {
    const auto earliest = std::ranges::find_if(
        region.ops, [&](const Op* op) { return std::ranges::count(halo.members, op, &Member::load) > 0; });
    return raise(region, *halo.members.front().load, **earliest, [&](const Op& op) { return effects_.is_movable(op); });
  }

  void adopt(Halo found) {
    Halo& halo = halos_.emplace_back(std::move(found));
    limits_.bytes -= halo.type.bytes();
    for (const Member& each : halo.members) halo_of_[each.load] = &halo;
  }

  Function& function_;
  HaloLimits limits_;
  Effects effects_;
  Ranges ranges_;
  std::deque<Halo> halos_;
  std::map<const Op*, Halo*> halo_of_;
};

}  // namespace

void share_loads(Function& function, const HaloLimits& limits) { LoadSharer(function, limits).run(); }

}  // namespace tilery::ir
