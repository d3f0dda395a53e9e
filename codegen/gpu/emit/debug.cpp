#include <fmt/format.h>

#include <cstddef>

#include "codegen/gpu/emit/emitter.hpp"
#include "runtime/abi.hpp"

namespace tilery::codegen::gpu {
namespace {

using runtime::CheckFailure;
using runtime::LaunchHeader;

void emit_print(Emitter& e, const Op& op) {
  const Share share(op.operands.empty() ? Type{} : op.operands[0]->type, e.thread);
  const Reg owner = share.is_owner();
  for (int reg = 0; reg < share.count(); ++reg) {
    Regs values;
    for (const Value* x : op.operands) values.push_back(e[x][reg]);
    const Reg prints = owner & share.holds(share.registers.offset(reg));
    e.code.when(prints, [&] { e.code.print(printf_format(op), values); });
  }
}

void emit_check(Emitter& e, const Op& op) {
  Code& code = e.code;
  const Share share = e.share(op.operands[0]);
  Reg failed = code.flag(false);
  for (int reg = 0; reg < share.count(); ++reg)
    failed = failed | (share.holds(share.registers.offset(reg)) & !e[op.operands[0]][reg]);

  const Reg number = code.argument(offsetof(LaunchHeader, first_check), 32) + std::ssize(e.plan.checks);
  e.plan.checks.push_back(fmt::format("{}: {}", e.context.function.describe(op.location), op.text));
  code.when(failed & share.is_owner(), [&] {
    const Reg record = code.argument(offsetof(LaunchHeader, failure), 64);
    const Ptx word{.results = {code.i32(0)}};
    // The record is across the bus, where a read costs far less than an atomic. Most buses have no atomics of system
    // scope, and only this GPU writes it.
    code.when(equal(code.ptx(word, "ld.relaxed.gpu.global.b32 #, [?];", {record})[0], 0), [&] {
      const Reg is_first =
          equal(code.ptx(word, "atom.relaxed.gpu.global.cas.b32 #, [?], 0, ?;", {record, number})[0], 0);
      for (std::int64_t axis = 0; axis < 3; ++axis) {
        code.ptx({.guard = is_first}, "st.global.b32 [?], ?;",
                 {record + (std::int64_t{offsetof(CheckFailure, block)} + 4 * axis), e.block[axis]});
      }
    });
  });
}

}  // namespace

void emit_debug(Emitter& e, const Op& op) { op.code == Opcode::print ? emit_print(e, op) : emit_check(e, op); }

}  // namespace tilery::codegen::gpu
