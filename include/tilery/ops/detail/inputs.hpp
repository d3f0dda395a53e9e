// Blocks run in any order, so none may write what another reads.
#pragma once

#include <array>
#include <memory>
#include <tuple>
#include <type_traits>
#include <vector>

#include <tilery/ops/detail/matrices.hpp>

namespace tilery::ops::detail {

template <class A>
auto input(const A& array) {
  auto whole = tilery::view(array);
  return View<const element_t<decltype(whole)>, decltype(whole)::rank()>(whole);
}

/// The type in which arithmetic on these elements is done.
template <class... Elements>
using Wide = std::conditional_t<(std::is_same_v<Elements, double> || ...), double, float>;

template <class... Arrays>
using WideFor = Wide<element_t<Arrays>...>;

/// Gives an operation's inputs as they are before it writes its outputs. One that may share memory with an output is
/// copied, and the copy lasts as long as this does.
template <class... Outputs>
class Inputs {
 public:
  explicit Inputs(const Outputs&... outputs) : outputs_(outputs...) {}

  template <class A>
  auto apart(const A& array) {
    return take(input(array), false);
  }

  /// For an array that may be an output itself, since a block reads each element before the same block writes it.
  template <class A>
  auto apart_or_in_place(const A& array) {
    return take(input(array), true);
  }

 private:
  template <class X, class Out>
  static bool coincide(const X& x, const Out& out) {
    return std::ranges::equal(x.extents(), out.extents()) &&
           !tilery::detail::has_hazard(std::array{out.erased(), x.erased()});
  }

  template <class T, int N>
  View<const T, N> take(const View<const T, N>& x, bool may_coincide) {
    const auto spoils = [&](const auto& out) {
      return x.summary().overlaps(out.summary()) && !(may_coincide && coincide(x, out));
    };
    if (!std::apply([&](const auto&... each) { return (spoils(each) || ...); }, outputs_)) return x;
    const auto kept = std::make_shared<Tensor<T, N>>(scratch_beside<T, N>(x, x.extents()));
    copies_.push_back(kept);
    tilery::copy(x, *kept);
    return *kept;
  }

  std::tuple<Outputs...> outputs_;
  std::vector<std::shared_ptr<void>> copies_;
};

}  // namespace tilery::ops::detail
