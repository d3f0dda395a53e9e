// Kernels whose threads hold more than their registers can.

#include "tests/support/testing.hpp"

namespace {

constexpr int state_size = 300;
constexpr int lanes = 128;

template <class Word>
void stir(std::vector<Word>& state) {
  for (int k = 0; k < state_size; ++k) state[k] = state[k] * state[(k + 7) % state_size] + state[(k + 31) % state_size];
}

constexpr auto stir_columns = [](auto words, auto rounds) {
  const auto of_column = [&](auto column) {
    std::vector<tl::Tile<unsigned>> state;
    state.reserve(state_size);
    for (int k = 0; k < state_size; ++k) state.push_back(tl::gather(words, {k, column}));
    for ([[maybe_unused]] auto round : tl::range(rounds)) stir(state);
    for (int k = 0; k < state_size; ++k) tl::scatter(words, {k, column}, state[k]);
  };
  tl::per_element(of_column, tl::iota(lanes));
};

TEST(Spills, InspectionShowsAllTheRegisters) {
  tl::Tensor<unsigned, 2> words({state_size, lanes});
  const tl::Resources used = tl::compile(tl::Target("sm_90a"), stir_columns, words, 0).resources();
  if (used.registers == 0) GTEST_SKIP() << "needs ptxas";
  EXPECT_EQ(used.registers, 255);
}

TEST(Spills, ALoadedKernelHasAllTheRegistersAndTheRightResult) {
  constexpr int rounds = 3;
  std::vector<unsigned> expected = test::sequence<unsigned>(state_size * lanes);
  auto words = test::tensor(expected, {state_size, lanes});
  for (int column = 0; column < lanes; ++column) {
    std::vector<unsigned> state(state_size);
    for (int k = 0; k < state_size; ++k) state[k] = expected[k * lanes + column];
    for (int round = 0; round < rounds; ++round) stir(state);
    for (int k = 0; k < state_size; ++k) expected[k * lanes + column] = state[k];
  }
  const auto kernel = tl::compile(stir_columns, words, rounds);
  kernel({1}, words, rounds);
  EXPECT_EQ(tl::to_host(words), expected);
  if (test::on_gpu() && !test::on_simulator()) {
    EXPECT_EQ(kernel.resources().registers, 255);
  }
}

}  // namespace
