// How a block with producers divides its threads and its registers.
#pragma once

#include "codegen/gpu/target/context.hpp"

namespace tilery::codegen::gpu {

struct Roles {
  /// The registers of producers that do more than start TMA.
  static constexpr int of_computing_producers = 40;

  // Registers move only between whole warp groups, and only where the launch leaves the consumers short of them.
  explicit Roles(const Schedule& schedule)
      : groups(schedule.threads() / warp_group_size),
        moves_registers(schedule.resident == 1 && groups >= 2 && schedule.threads() % warp_group_size == 0),
        threads(schedule.threads() + (moves_registers ? warp_group_size : warp_size * schedule.producers)),
        registers_at_launch(registers_for_each_of(
            static_cast<int>(ir::round_up(std::int64_t{threads} * schedule.resident, warp_group_size)))),
        least_producer_registers(schedule.producers > 1 ? of_computing_producers
                                 : groups == 3          ? 32
                                                        : 24) {}

  [[nodiscard]] int consumer_registers(int producer_registers) const {
    if (!moves_registers) return registers_at_launch;
    return (registers_at_launch * (groups + 1) - producer_registers) / groups / register_granule * register_granule;
  }
  [[nodiscard]] int most_consumer_registers() const { return consumer_registers(least_producer_registers); }

  int groups;
  bool moves_registers;
  int threads;
  int registers_at_launch;
  /// 24 is the least that `setmaxnreg` takes, and beside three groups 32 leave them just as many.
  /// In waves, a producer may spill what it needs once for each tile, which was measured to cost nothing.
  int least_producer_registers;
};

}  // namespace tilery::codegen::gpu
