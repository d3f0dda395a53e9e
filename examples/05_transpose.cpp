// Tiles of two dimensions. Reading rows and writing rows needs a trip through shared memory, which the compiler adds.

#include "lesson.hpp"

constexpr auto transpose = [](auto x, auto y) {
  auto i = tl::block(0);
  auto j = tl::block(1);
  tl::store(y, {j, i}, tl::transpose(tl::load(x, {i, j}, {64, 64})));
};

int main() {
  // Neither extent is a multiple of the tile's.
  const int rows = 300;
  const int columns = 200;
  const auto x = random_vector<float>(rows * columns);
  tl::Vector<float> y(x.size());

  // A view gives a shape to memory, and owns nothing.
  tl::launch(transpose, {tl::cdiv(rows, 64), tl::cdiv(columns, 64)}, tl::view(x, {rows, columns}),
             tl::view(y, {columns, rows}));
  tl::synchronize();

  for (int i = 0; i < rows * columns; ++i) expect_near(y[i % columns * rows + i / columns], x[i], 0);
  std::cout << "Transposed " << rows << " x " << columns << '\n';
}
