#include "codegen/gpu/review.hpp"

#include <fmt/format.h>

#include <algorithm>

#include <tilery/error.hpp>

#include "codegen/gpu/access.hpp"
#include "codegen/gpu/pressure.hpp"

namespace tilery::codegen::gpu {
namespace {

// Code grows with a thread's share of a tile, and past this it takes too long to compile.
constexpr std::int64_t most_registers = 1024;

void review_size(Context& context, const Op& op, const Type& type) {
  const std::int64_t words = registers_of(type);
  if (words > most_registers) {
    throw Error(
        fmt::format("{}: {}: {} would take {} registers in each thread, past the limit of {}; loop over smaller tiles "
                    "with tl::range",
                    context.function.describe(op.location), op.name(), ir::to_string(type), words, most_registers));
  }
  if (words > std::min(255, 65536 / context.schedule.threads()) && !op.is(trait::elementwise)) {
    context.remark(op,
                   fmt::format("{} does not fit the registers, and spills; use a smaller tile", ir::to_string(type)));
  }
}

void review_access(Context& context, ir::Ranges& ranges, const Op& op) {
  const Type& tile = accessed_type(op);
  if (!tile.layout) return;
  const Access access = analyse_access(context.function, ranges, op);
  const int bytes = vector_width(access, ir::Registers(tile.shape, *tile.layout)) * size_of(tile.element);
  const char* why = access.width * size_of(tile.element) < 16 ? ", as no greater alignment is known" : "";
  context.remark(
      op, fmt::format("{} bytes at a time{}", bytes, access.axis < 0 ? ", as no axis is known to be contiguous" : why));
}

}  // namespace

void review(Context& context) {
  const Schedule& schedule = context.schedule;
  std::string text = fmt::format("{} warps and {} bytes of shared memory", schedule.warps, context.shared_bytes);
  if (schedule.specialised) text += ", with a producer, in persistent blocks";
  if (schedule.spread > 1)
    text += fmt::format(", in each of the {} blocks that tiles are spread over", schedule.spread);
  context.remarks.insert(context.remarks.begin(), text);

  ir::Ranges ranges(context.function);
  ir::walk(context.function.body, [&](const Op& op) {
    for (const Value* result : op.results) review_size(context, op, result->type);
    if ((op.is(trait::reads) || op.is(trait::writes)) && !op.is(trait::gpu) && !op.is(trait::atomic))
      review_access(context, ranges, op);
  });
}

}  // namespace tilery::codegen::gpu
