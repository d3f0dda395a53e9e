// Proposes a layout for each tile: anchors first, the tensor cores' before memory's, each carried as far as it will go
// without moving an element. These are only proposals; `assign_layouts` is right whatever they are.
#pragma once

#include <deque>
#include <map>
#include <optional>
#include <unordered_set>
#include <vector>

#include "codegen/gpu/analysis/access.hpp"
#include "ir/analysis/uses.hpp"

namespace tilery::codegen::gpu {

class Proposals {
 public:
  Proposals(const Context& context, ir::Ranges& ranges);

  /// Whether the tile is cheap to compute from scalars, and so is made anew in each layout that is asked for.
  [[nodiscard]] bool is_free(const Value* x) const { return cost_[x->id] <= most_free_steps; }
  [[nodiscard]] Layout of(const Value* x) const;
  /// For a tile that is taken apart: the layout to change to, if its own is cut.
  [[nodiscard]] std::optional<Layout> for_slices(const Value* x) const;

  /// What a product, or a memory operation, needs or likes best.
  [[nodiscard]] Layout for_product(const Op& op) const;
  [[nodiscard]] Layout for_memory(const Op& op) const;
  /// For a `per_element`: neighbours in neighbouring lanes, since they tend to branch alike and to load side by side.
  [[nodiscard]] Layout for_elements(const Op& op) const;
  /// Whether it is a gather that a branch has in place of a load, as `find_interiors` leaves one. Its own likes do not
  /// count.
  [[nodiscard]] bool is_for_edges(const Op& op) const;

 private:
  /// Long enough for positions, masks and biases. A random generator, at about twice that, is cheaper to move.
  static constexpr int most_free_steps = 48;

  [[nodiscard]] Schedule team_of(const Op* op) const;
  void propose_patches();
  void propose_for_slices();
  [[nodiscard]] Layout for_pairs(const Op& op) const;
  [[nodiscard]] bool is_sliced_along(const Value* x, int axis) const;
  void find_free(const Op& op);
  void propagate(const Value* anchor, const Layout& layout);
  void offer(const Value* x, const std::optional<Layout>& layout);
  void offer_backwards(const Value* x, const Layout& layout);
  void offer_forwards(const Op& user, const Value* x, const Layout& layout);
  void offer_carried(const Op& op, std::size_t i, const Layout& layout);

  const Context& context_;
  ir::Ranges& ranges_;
  ir::Uses uses_;
  /// The shapes that are reduced or scanned, each with its first such axis.
  std::map<Shape, int> combined_axes_;
  std::unordered_set<const Op*> of_producers_;
  std::map<const Value*, Layout> before_slicing_;
  bool rows_first_ = false;
  std::vector<int> cost_;
  std::vector<std::optional<Layout>> layouts_;
  std::deque<const Value*> pending_;
};

/// A source's digits, for its slice. Every other element of a thread's run stays in that thread.
Layout sliced(Layout layout, const Op& slice);
/// Whether the slice takes whole registers of a source with this layout.
bool takes_registers(const Op& slice, const Layout& source);

/// The operand's layout in which a `permute`, `reshape` or `broadcast` with this result moves nothing, if there is one.
std::optional<Layout> source_layout(const Op& op, const Layout& result);
/// The other way, for a `permute` or `reshape`.
std::optional<Layout> result_layout(const Op& op, const Layout& source);

}  // namespace tilery::codegen::gpu
