// A layer in which each token goes through two of several weight matrices. The tokens are gathered straight into the
// product, so they are never copied into the experts' order.

#include "lesson.hpp"

constexpr int tile = 64;

// `routes[e]` lists the tokens for expert e, and `gates[e]` how much each counts. Only `counts[e]` of them are in use.
constexpr auto experts_layer = [](auto x, auto weights, auto routes, auto gates, auto counts, auto y) {
  auto i = tl::block(0);
  auto j = tl::block(1);
  auto expert = tl::block(2);
  auto count = tl::load(counts, {expert}, {});
  tl::exit_if(i * tile >= count);

  // The pad, -1, is out of range: such a row gathers zeros, and its atomics do nothing.
  auto tokens = tl::expand_dims(tl::load(routes[expert].slice(0, 0, count), {i}, {tile}, -1), 1);
  auto sum = tl::zeros<float>({tile, tile});
  for (auto p : tl::range(tl::cdiv(x.extent(1), tile))) {
    sum = tl::mma(tl::gather(x, {tokens, p * tile + tl::iota(tile)}), tl::load(weights[expert], {p, j}, {tile, tile}),
                  sum);
  }
  auto gate = tl::expand_dims(tl::load(gates[expert], {i}, {tile}), 1);
  tl::atomic_add(y, {tokens, j * tile + tl::iota(tile)}, sum * gate);
};

int main() {
  const int tokens = 150;
  const int experts = 4;
  const int size = 128;
  const auto x = random_vector<tl::bf16>(tokens * size);
  const auto weights = random_vector<tl::bf16>(experts * size * size);
  tl::Vector<int> routes(experts * tokens);
  tl::Vector<float> gates(experts * tokens);
  tl::Vector<int> counts(experts);
  std::vector<double> expected(tokens * size);
  for (int token = 0; token < tokens; ++token) {
    for (const auto& [expert, gate] : {std::pair(token % 3, 0.75F), std::pair(3, 0.25F)}) {
      const int slot = expert * tokens + counts[expert]++;
      routes[slot] = token;
      gates[slot] = gate;
      for (int i = 0; i < size * size; ++i) {
        expected[token * size + i % size] += gate * x[token * size + i / size] * weights[expert * size * size + i];
      }
    }
  }

  tl::Tensor<float, 2> y({tokens, size});
  tl::launch(experts_layer, {tl::cdiv(tokens, tile), size / tile, experts}, tl::view(x, {tokens, size}),
             tl::view(weights, {experts, size, size}), tl::view(routes, {experts, tokens}),
             tl::view(gates, {experts, tokens}), counts, y);

  const std::vector<float> actual = tl::to_host(y);
  for (std::size_t i = 0; i < actual.size(); ++i) expect_near(actual[i], expected[i], 1e-3);
  std::cout << "Routed " << tokens << " tokens through " << experts << " experts\n";
}
