// Runs during the build of the export benchmark.

#include <tilery/exporter.hpp>

#include "kernels.hpp"

void export_kernels(tl::Exporter& exporter) {
  const tl::Tensor<tl::bf16, 2> operand({64, 64});
  tl::Tensor<tl::bf16, 2> result({64, 64});
  exporter.add("matmul", kernels::matmul, operand, operand, result);
}
