// Writes random kernels whose results do not depend on the device, so that they can be compared bit for bit.
//
// Whatever may be rounded in another order (sums, `mma`, a product that may fuse with a sum, floating atomics) is given
// small integers. Math functions, products of any floats, and all that `fast_math` changes go straight to an output
// that states their error bound.
// Blocks write to places of their own, except through atomics that commute.
#pragma once

#include <optional>

#include "tests/random/dice.hpp"
#include "tests/random/script.hpp"

namespace tilery::fuzz {

constexpr ElementType accumulator_for(ElementType factor) {
  return !is_float(factor) ? ElementType::i32 : factor == ElementType::f64 ? factor : ElementType::f32;
}

class Generator {
 public:
  explicit Generator(const Recipe& recipe);

  Program finish() && { return std::move(s_.program); }

 private:
  struct Known {
    Var var;
    /// Names the statement that made it, whatever comes before that.
    std::uint64_t key;
    bool used = false;
  };

  /// A writable array that belongs to one block, with others that overlap it.
  struct Scratch {
    Vars views;
    Extents tile;
  };

  // Choosing (generator.cpp).
  void statements(const std::vector<Recipe>& body);
  /// What the body made and nothing used is stored, and is then out of scope.
  Vars in_scope(const std::vector<Recipe>& body, const Vars& arguments, const std::function<Vars()>& last);
  void keep(const Var& var);
  std::optional<Var> choose(const std::function<bool(const Var&)>& suits);
  ElementType any_type();
  ElementType computable_type();
  ElementType number_type();
  Extents any_shape(std::int64_t most_elements = 2048);
  /// A tile that exists, or a new one, of at least this rank, in a type that can be computed with.
  Var tile(int least_rank = 0);
  /// One that broadcasts to the shape.
  Var operand(ElementType type, const Extents& shape);
  Var exactly(ElementType type, const Extents& shape) { return s_.full(type, shape, operand(type, shape)); }
  Var condition(const Extents& shape);
  /// A scalar that is mostly from 0 to 2.
  Var small_index();
  /// Integers from the tile's values, up to `tame_bound` in magnitude.
  Var tamed(const Var& x, ElementType type);

  // Arrays (memory.cpp).
  Argument lay_out(ElementType type, const Extents& extents, Contents contents, bool is_const, int percent_plain = 55);
  Var input(ElementType type, const Extents& shape, Contents contents = Contents::wild);
  void output(const Var& x, Tolerance tolerance = {});
  /// For the newest array. A 16-bit result is rounded from a `float`, and so is at most one place off.
  void tolerate(Tolerance tolerance);
  Var own_array(ElementType type, Extents extents, Contents contents);
  Vars scattered_indices(const Var& array, const Extents& shape);
  Vars distinct_indices(const Var& array, const Extents& shape);
  void load();
  void store();
  void gather();
  void scatter();
  void atomic();
  void store_add();
  void use_scratch();
  void use_local();
  void move_records();
  void load_with_boundary();

  // Operations on tiles (operations.cpp).
  void arithmetic();
  void compare();
  void convert();
  void resize_elements();
  void through_nibbles();
  void approximate();
  void approximate_roughly();
  void make();
  /// Arithmetic on positions, which the compiler knows bounds, divisors and contiguity of.
  Var position(const Extents& shape, int depth);
  void use_positions();
  void rearrange();
  void cut();
  void reduce();
  void combine();
  void sort();

  // Random numbers, checks and prints (extras.cpp).
  void draw();
  void use_launch_seed();
  void check();
  void print();

  // Control flow and products (loops.cpp).
  void loop();
  void branch();
  void leave();
  void leave_loop();
  ElementType factor_type();
  void product();

  // Stencils, butterflies and the like (patterns.cpp).
  Var bent(const Var& position, const Var& extent, int kind);
  void stencil();
  void butterflies();
  void eliminate();
  void use_fields();
  void running_total();
  void recurrence();
  void pattern();

  // Control flow for each element (diverging.cpp).
  struct ElementWork {
    Var table;
    /// Each element may change the one at its `place`.
    std::optional<Var> cells;
    Var place;
    /// A scalar of the block's.
    Var outer;
  };
  void per_element();
  Vars element_statements(const ElementWork& work, Vars state, int depth, bool is_in_loop = false);

  // Whole kernels (schedules.cpp).
  enum class Twist : std::uint8_t;
  [[nodiscard]] const Recipe* twist(Twist which) const;
  Var matrix(ElementType type, const Extents& extents, bool is_const);
  void matmul();
  void attention();
  void attention_gradient();
  void wide_row();

  // Other ways to spell the tiles of a matrix (spellings.cpp).
  /// The tile at a row and a column of tiles.
  using TileAt = std::function<Var(const Var& row, const Var& column)>;
  /// Each makes its own arrays, for a matrix of about these extents.
  TileAt spelled_matrix(ElementType type, const Extents& extents, const Extents& tile);
  TileAt in_windows(ElementType type, const Extents& extents, const Extents& tile);
  TileAt in_pages(ElementType type, const Extents& extents, const Extents& tile);
  TileAt in_nibbles(ElementType type, const Extents& extents, const Extents& tile);
  void store_spelled(const Var& tile, const Extents& extents);
  void add_to_memory(const Var& tile, const Extents& extents, const Var& row, const Var& column);

  Script s_;
  Dice dice_;
  const Recipe* statement_ = nullptr;
  int made_ = 0;
  /// The block's number in the whole grid.
  Var block_;
  std::int64_t blocks_ = 1;
  std::vector<Known> known_;
  std::vector<Scratch> scratch_;
  Vars counters_;
};

}  // namespace tilery::fuzz
