// Tilery inside a CUDA program: two layers of a network, with cuBLAS for the products and a tile kernel for what comes
// between. The memory and the stream are the program's own, and the host does not wait between the steps.

#include <cublas_v2.h>
#include <cuda_runtime.h>

#include <tilery/interop/pointer.hpp>

#include "../lesson.hpp"

constexpr int batch = 96;
constexpr int width = 256;

constexpr auto bias_relu = [](auto x, auto bias) {
  auto i = tl::block(0);
  tl::store(x, {i, 0}, tl::maximum(tl::load(x, {i, 0}, {8, width}) + tl::load(bias, {0}, {width}), 0));
};

/// Both libraries return zero for success.
void require(int status) {
  if (status != 0) throw std::runtime_error("CUDA or cuBLAS returned " + std::to_string(status));
}

int main() {
  if (tl::Device::count() == 0) {
    std::cout << "Skipped: there is no GPU.\n";
    return 77;
  }
  float* memory = nullptr;
  cudaStream_t stream = nullptr;
  cublasHandle_t cublas = nullptr;
  require(cudaMalloc(&memory, sizeof(float) * 2 * batch * width));
  require(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  require(cublasCreate(&cublas));
  require(cublasSetStream(cublas, stream));
  {
    const tl::StreamScope scope(tl::Stream::borrow(stream));
    const auto layers = tl::from_pointer(memory, {2, batch, width});
    tl::Tensor<float, 2> weights({width, width});
    tl::Tensor<float, 1> bias({width});
    tl::Generator generator;
    generator.normal(weights, 0, 1.0 / 16);
    generator.normal(bias);
    tl::Tensor<float, 2> input({batch, width});
    generator.normal(input);
    tl::copy(input, layers[0]);

    for (int layer = 0; layer < 2; ++layer) {
      const auto from = layers[layer];
      const auto to = layers[1 - layer];
      // cuBLAS is column-major, so the operands change places.
      const float one = 1;
      const float zero = 0;
      require(cublasSgemm(cublas, CUBLAS_OP_N, CUBLAS_OP_N, width, batch, width, &one, weights.data(), width,
                          from.data(), width, &zero, to.data(), width));
      tl::launch(bias_relu, {batch / 8}, to, bias);
    }
    const std::vector<float> result = tl::to_host(layers[0]);

    std::vector<float> x = tl::to_host(input);
    const std::vector<float> w = tl::to_host(weights);
    const std::vector<float> b = tl::to_host(bias);
    for (int layer = 0; layer < 2; ++layer) {
      const std::vector<float> from = x;
      for (int i = 0; i < batch * width; ++i) {
        double sum = b[i % width];
        for (int k = 0; k < width; ++k) sum += from[i / width * width + k] * w[k * width + i % width];
        x[i] = static_cast<float>(std::max(sum, 0.0));
      }
    }
    for (int i = 0; i < batch * width; ++i) expect_near(result[i], x[i], 1e-4);
  }
  require(cublasDestroy(cublas));
  require(cudaStreamDestroy(stream));
  require(cudaFree(memory));
  std::cout << "cuBLAS and Tilery agree with the host\n";
}
