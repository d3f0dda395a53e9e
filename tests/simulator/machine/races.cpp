#include "tests/simulator/machine/races.hpp"

#include <algorithm>
#include <bit>

#include "tests/simulator/fault.hpp"

namespace tilery::simulator {
namespace {

bool is_atomic(Access access) { return access.use == Use::atomic_read || access.use == Use::atomic_write; }
bool is_write(Access access) { return access.use >= Use::atomic_write; }

bool conflict(Access a, Access b) {
  return a.use != Use::none && (is_write(a) || is_write(b)) && !(is_atomic(a) && is_atomic(b));
}

/// A scatter may name one element twice, and then either value is right.
bool is_one_operation(const Kernel& kernel, Access a, Access b) {
  const Word origin = kernel.code[a.pc].origin;
  return origin != 0 && origin == kernel.code[b.pc].origin;
}

}  // namespace

Clock::Entry& Clock::entry(std::size_t agent) {
  if (agent >= entries_.size()) entries_.resize(agent + 1);
  return entries_[agent];
}

void Clock::learn(int agent, std::uint32_t epoch) { entry(agent).known = std::max(known(agent), epoch); }

void Clock::join(const Clock& other) {
  entries_.resize(std::max(entries_.size(), other.entries_.size()));
  for (std::size_t i = 0; i < other.entries_.size(); ++i) {
    entries_[i].known = std::max(entries_[i].known, other.entries_[i].known);
    entries_[i].fenced = std::max(entries_[i].fenced, other.entries_[i].fenced);
  }
}

void Clock::fence_proxy(int agent, std::uint32_t epoch) {
  for (Entry& each : entries_) each.fenced = std::max(each.fenced, each.known);
  entry(agent).fenced = epoch;
}

Shadow::Shadow(Space space, int grain) : space_(space), grain_bits_(std::countr_zero(static_cast<unsigned>(grain))) {}

Shadow::Cell& Shadow::cell(Word index) {
  const Word number = index / page_cells;
  if (space_ == Space::shared) {
    if (number >= shared_pages_.size()) shared_pages_.resize(number + 1);
    if (!shared_pages_[number]) shared_pages_[number] = std::make_unique<Page>();
    return (*shared_pages_[number])[index % page_cells];
  }
  if (number != last_number_) {
    last_number_ = number;
    last_page_ = &global_pages_[number];
  }
  return (*last_page_)[index % page_cells];
}

void Shadow::check(Access earlier, Access access, const Observer& observer, Word address, bool same_value) const {
  const auto report = [&](std::string_view problem) {
    fail("{}: address {:#x} was {} at {}", problem, address, is_write(earlier) ? "written" : "read",
         observer.kernel.describe(earlier.pc));
  };
  if (earlier.use == Use::in_flight) report("use of an asynchronous result before its wait");
  if (earlier.use == Use::constant_read || access.use == Use::constant_read) {
    report("ld.global.nc of memory that the kernel writes");
  }
  if (!observer.follows(earlier)) {
    if (earlier.use == Use::write && access.use == Use::write && !earlier.async_proxy && !access.async_proxy &&
        (same_value || (space_ == Space::global && is_one_operation(observer.kernel, earlier, access)))) {
      return;
    }
    if (earlier.async_proxy) report("race with an asynchronous operation that was not waited for");
    report(space_ == Space::shared ? "shared-memory race" : "global-memory race within a block");
  }
  const bool needs_fence = access.async_proxy && !earlier.async_proxy && (space_ == Space::shared || is_write(earlier));
  if (needs_fence && observer.clock.fenced(earlier.agent) <= earlier.epoch) report("missing fence.proxy.async");
}

void Shadow::record(Word address, int bytes, Access access, const Observer& observer, bool same_value) {
  const Word last = (address + bytes - 1) >> grain_bits_;
  for (Word index = address >> grain_bits_; index <= last; ++index) {
    Cell& here = cell(index);
    if (conflict(here.write, access)) check(here.write, access, observer, address, same_value);
    for (const Access other : here.others) {
      if (conflict(other, access)) check(other, access, observer, address, same_value);
    }
    if (access.use >= Use::write) {
      here = {access, {}};
      continue;
    }
    if (space_ == Space::shared && here.write.use == Use::none) {
      fail("read of unwritten shared memory at address {:#x}", address);
    }
    // The newest access goes first. It pushes its predecessor to the second place only if that tells more than what
    // is there: a thread of another warp is less likely to be ordered by a later barrier than one of this warp.
    auto& [newest, older] = here.others;
    if (!observer.follows(newest) &&
        (newest.agent != access.agent || older.use == Use::none || observer.follows(older))) {
      older = newest;
    }
    newest = access;
  }
}

void Shadow::land(Word address, int bytes, Access access) {
  const Word last = (address + bytes - 1) >> grain_bits_;
  for (Word index = address >> grain_bits_; index <= last; ++index) cell(index).write = access;
}

}  // namespace tilery::simulator
