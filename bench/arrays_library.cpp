// The operations that yardstick/arrays.py times.
#include <string>
#include <string_view>

#include <tilery/ops/decode.hpp>
#include <tilery/ops/norm_backward.hpp>

#include "dlpack_views.hpp"

namespace {

namespace tl = tilery;
using bench::view;
using tl::bf16;

void run(std::string_view op, const DLTensor* t, int count) {
  const auto is = [&](std::string_view name, int tensors) { return op == name && count == tensors; };
  if (is("expression", 4)) {
    return tl::assign(view<float, 2>(t[3]),
                      tl::tanh(view<float, 2>(t[0]) * view<float, 1>(t[1]) + view<float, 2>(t[2])) * 0.5 - 1);
  }
  if (is("column_sum", 2)) return tl::sum(view<float, 2>(t[0]), 0, view<float, 1>(t[1]));
  if (is("normal", 1)) return tl::Generator().normal(view<float, 1>(t[0]));
  if (is("layer_norm_backward", 6)) {
    // The fourth and fifth are the statistics that the peers keep from the forward pass.
    const auto weight = view<bf16, 1>(t[2]);
    auto gradients = tl::scratch<bf16, 2>({2, weight.size()});
    return tl::ops::layer_norm_backward(view<bf16, 2>(t[0]), view<bf16, 2>(t[1]), weight, view<bf16, 2>(t[5]),
                                        gradients[0], gradients[1]);
  }
  if (is("decode", 4))
    return tl::ops::decode(view<bf16, 3>(t[0]), view<bf16, 4>(t[1]), view<bf16, 4>(t[2]), view<bf16, 3>(t[3]));
  throw tl::Error("there is no operation " + std::string(op) + " on " + std::to_string(count) + " tensors");
}

}  // namespace

extern "C" TILERY_API const char* tilery_bench_run(const char* op, const DLTensor* tensors, int count, void* stream) {
  return bench::on_stream(stream, [&] { run(op, tensors, count); });
}
