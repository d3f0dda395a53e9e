// The operations that yardstick/arrays.py times.
#include <string>
#include <string_view>

#include <tilery/interop/dlpack.hpp>
#include <tilery/ops/decode.hpp>
#include <tilery/ops/norm_backward.hpp>

#include "on_stream.hpp"

namespace {

namespace tl = tilery;
using tl::bf16;
using tl::from_dlpack;

void run(std::string_view op, const DLTensor* t, int count) {
  const auto is = [&](std::string_view name, int tensors) { return op == name && count == tensors; };
  if (is("expression", 4)) {
    return tl::assign(
        from_dlpack<float, 2>(t[3]),
        tl::tanh(from_dlpack<float, 2>(t[0]) * from_dlpack<float, 1>(t[1]) + from_dlpack<float, 2>(t[2])) * 0.5 - 1);
  }
  if (is("column_sum", 2)) return tl::sum(from_dlpack<float, 2>(t[0]), 0, from_dlpack<float, 1>(t[1]));
  if (is("normal", 1)) return tl::Generator().normal(from_dlpack<float, 1>(t[0]));
  if (is("layer_norm_backward", 6)) {
    // The fourth and fifth are the statistics that the peers keep from the forward pass.
    const auto weight = from_dlpack<bf16, 1>(t[2]);
    auto gradients = tl::scratch<bf16, 2>({2, weight.size()});
    return tl::ops::layer_norm_backward(from_dlpack<bf16, 2>(t[0]), from_dlpack<bf16, 2>(t[1]), weight,
                                        from_dlpack<bf16, 2>(t[5]), gradients[0], gradients[1]);
  }
  if (is("decode", 4))
    return tl::ops::decode(from_dlpack<bf16, 3>(t[0]), from_dlpack<bf16, 4>(t[1]), from_dlpack<bf16, 4>(t[2]),
                           from_dlpack<bf16, 3>(t[3]));
  throw tl::Error("there is no operation " + std::string(op) + " on " + std::to_string(count) + " tensors");
}

}  // namespace

extern "C" TILERY_API const char* tilery_bench_run(const char* op, const DLTensor* tensors, int count, void* stream) {
  return bench::on_stream(stream, [&] { run(op, tensors, count); });
}
