// The orders in which one trip of a loop can start its products and do its other work, and what each would cost.
#pragma once

#include <vector>

#include "codegen/gpu/analysis/dataflow.hpp"
#include "codegen/gpu/target/context.hpp"
#include "ir/analysis/uses.hpp"

namespace tilery::codegen::gpu {

/// Operations are known by their positions in the body as it stands.
class TripGraph {
 public:
  struct Edge {
    int from;
    /// It leaves a product, which must have finished and not just started.
    bool waits;
  };

  TripGraph(const Op& loop, const ir::Uses& uses);

  /// The same for a trip that runs the previous trip's `product`: what needs that product's sums, or writes its
  /// operand's registers, waits for it, and it needs nothing of this trip but its slots.
  [[nodiscard]] TripGraph with_delayed(int product, std::size_t carried) const;

  /// Every operation, with the products in the given order and started as early as their operands allow. If
  /// `as_written`, other work stays between the products that it stood between. Empty if the order is impossible.
  [[nodiscard]] std::vector<int> arrange(const std::vector<int>& product_order, bool as_written) const;

  /// Up to `most` orders of the products that their dependences allow. The first is the program's.
  [[nodiscard]] std::vector<std::vector<int>> product_orders(std::size_t most) const;

  /// Of a trip in the steady state, when all warps go in step.
  [[nodiscard]] double cycles(const std::vector<int>& order, const Schedule& schedule) const;
  /// The most that tiles take in each thread.
  [[nodiscard]] std::int64_t registers(const std::vector<int>& order) const;

  std::vector<Op*> ops;
  std::vector<int> products;
  /// What is done for the previous trip: a product, and the waits and views that give it its slots.
  std::vector<bool> is_delayed;

 private:
  void add_orders(std::vector<int>& order, std::size_t most, std::vector<std::vector<int>>& orders) const;
  [[nodiscard]] bool is_product(int i) const { return ops[i]->code == Opcode::wgmma; }

  const Op* loop_;
  ValueSet fleeting_;
  std::vector<std::vector<Edge>> needs_;
  /// For each product, a bit for each product that it depends on.
  std::vector<std::uint64_t> earlier_products_;
};

}  // namespace tilery::codegen::gpu
