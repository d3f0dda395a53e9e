// `cp.async`: each thread's own small copies from global to shared memory.
#include <algorithm>
#include <cstring>
#include <utility>

#include "tests/simulator/fault.hpp"
#include "tests/simulator/instructions/lanewise.hpp"
#include "tests/simulator/instructions/mbarrier.hpp"
#include "tests/simulator/instructions/table.hpp"
#include "tests/simulator/machine/memory.hpp"

namespace tilery::simulator {
namespace {

using In = const Instruction&;

constexpr std::uint32_t has_source_size = 1;

Step start_copy(Warp& warp, In in, Mask lanes) {
  const int bytes = in.mode;
  for_lanes(lanes, [&](int lane) {
    const Place to = locate(warp, lane, Space::shared, address_of(warp, in.operands[0], lane), bytes, bytes);
    to.shadow->record(to.address, bytes, warp.access(Use::in_flight, lane), warp.observer(lane));
    AsyncCopy& copy = warp.copies[lane].emplace_back(
        AsyncCopy{warp.copy_groups[lane], static_cast<std::uint32_t>(to.address), bytes, warp.pc, {}});
    const int present = in.has(has_source_size) ? static_cast<int>(warp[in.first[3]][lane]) : bytes;
    if (present < 0 || present > bytes) fail("cp.async of {} bytes has a source of {}", bytes, present);
    if (present == 0) return;
    const Place from = locate_global(warp.cluster(), address_of(warp, in.operands[1], lane), present, bytes);
    from.shadow->record(from.address, present, warp.access(Use::read, lane), warp.observer(lane));
    std::memcpy(copy.data.data(), from.data, present);
  });
  return Step::next;
}

Step commit(Warp& warp, In /*in*/, Mask lanes) {
  for_lanes(lanes, [&](int lane) { ++warp.copy_groups[lane]; });
  return Step::next;
}

void land_copy(Block& block, const AsyncCopy& copy, Access access) {
  access.pc = copy.pc;
  block.shadow.land(copy.address, copy.bytes, access);
  std::memcpy(&block.shared[copy.address - shared_base], copy.data.data(), copy.bytes);
}

void land_all_but(Warp& warp, Mask lanes, std::uint32_t newest) {
  for_lanes(lanes, [&](int lane) {
    std::vector<AsyncCopy>& copies = warp.copies[lane];
    auto copy = copies.begin();
    for (; copy != copies.end() && copy->group + newest < warp.copy_groups[lane]; ++copy) {
      land_copy(*warp.block, *copy, warp.access(Use::write, lane));
    }
    copies.erase(copies.begin(), copy);
  });
}

// Each lane arrives once its copies so far have landed, which nothing but the mbarrier then tells.
Step arrive_after_copies(Warp& warp, In in, Mask lanes) {
  std::vector<std::pair<Mbarrier*, std::vector<AsyncCopy>>> arrivals;
  for_lanes(lanes, [&](int lane) {
    const Place signal = locate(warp, lane, Space::shared, address_of(warp, in.operands[0], lane), 8, 8);
    arrivals.emplace_back(&mbarrier_at(warp, lane, signal), std::exchange(warp.copies[lane], {}));
  });
  auto land = [&block = *warp.block, arrivals = std::move(arrivals)] {
    for (const auto& [mbarrier, copies] : arrivals) {
      for (const AsyncCopy& copy : copies)
        land_copy(block, copy, Access{Use::write, 0, static_cast<Word>(mbarrier->agent), 0, 0, mbarrier->phase});
      --mbarrier->pending;
      settle(*mbarrier);
    }
  };
  warp.cluster().in_flight.push_back({warp.pc, std::move(land)});
  return Step::next;
}

Step wait_for_groups(Warp& warp, In in, Mask lanes) {
  land_all_but(warp, lanes, uniform(warp, in.first[0], lanes));
  return Step::next;
}

Step wait_for_all(Warp& warp, In in, Mask lanes) {
  commit(warp, in, lanes);
  land_all_but(warp, lanes, 0);
  return Step::next;
}

Handler decode_copy(Decoder& d) {
  Instruction& in = d.instruction;
  if (d.take("bulk") || !d.take("async")) return nullptr;
  if (d.take("commit_group")) return commit;
  if (d.take("wait_group")) return wait_for_groups;
  if (d.take("wait_all")) return wait_for_all;
  if (d.take("mbarrier")) {
    for (const char* modifier : {"arrive", "noinc", "b64"}) d.require(modifier);
    d.require_any({"shared", "shared::cta"});
    d.require_operands(1);
    return arrive_after_copies;
  }
  d.require("global");
  d.require_any({"shared", "shared::cta"});
  d.require_operands(3);
  const bool skips_l1 = d.require_any({"ca", "cg"}) == 1;
  if (in.operands.size() > (d.take("L2::cache_hint") ? 4 : 3)) in.flags |= has_source_size;
  d.take_cache_hints();
  const auto size =
      std::ranges::find(d.kernel.constants, in.first[2], [](const auto& constant) { return constant.first; });
  in.mode = size == d.kernel.constants.end() ? 0 : static_cast<int>(size->second);
  if (in.mode != 16 && (skips_l1 || (in.mode != 4 && in.mode != 8)))
    fail("cp.async copies 16 bytes, or 4 or 8 with .ca");
  d.note_store(Space::shared, in.mode);
  return start_copy;
}

}  // namespace

std::span<const Opcode> copy_opcodes() {
  static constexpr auto opcodes = std::to_array<Opcode>({{"cp", decode_copy}});
  return opcodes;
}

}  // namespace tilery::simulator
