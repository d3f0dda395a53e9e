// Reductions and broadcasting. A block holds a whole row, so each element is read once and written once.

#include "lesson.hpp"

constexpr auto softmax = [](auto x, auto y, int columns) {
  // A tile may have any extent. This one is wider than the row, and the pad keeps the excess out of both reductions.
  auto row = tl::cast<float>(tl::load(x, {tl::block(0), 0}, {1, columns}, -INFINITY));
  auto e = tl::exp(row - tl::max(row, 1, tl::keep_dims));
  tl::store(y, {tl::block(0), 0}, tl::cast<tl::element_t<decltype(y)>>(e / tl::sum(e, 1, tl::keep_dims)));
};

int main() {
  const int rows = 50;
  const int columns = 781;
  const auto x = random_vector<tl::bf16>(rows * columns);
  tl::Vector<float> y(x.size());
  tl::launch(softmax, {rows}, tl::view(x, {rows, columns}), tl::view(y, {rows, columns}), tl::constant(800));
  tl::synchronize();

  for (int first = 0; first < rows * columns; first += columns) {
    double total = 0;
    for (int i = first; i < first + columns; ++i) total += std::exp(double{x[i]});
    for (int i = first; i < first + columns; ++i) expect_near(y[i], std::exp(double{x[i]}) / total, 1e-7);
  }
  std::cout << "Each of " << rows << " rows sums to one\n";
}
