// Results that can be worked out by hand from the PTX manual.
#include <bit>

#include "tests/simulator/tests/harness.hpp"

namespace tilery::simulator {
namespace {

/// Each thread's `%r0` after the body.
std::vector<std::uint32_t> results(const std::string& body, Shape shape = {}) {
  Outcome outcome = simulate(body + "\nbar.sync 0; st.global.b32 [%mine], %r0;", shape);
  EXPECT_EQ(outcome.fault, "") << body;
  outcome.data.resize(shape.threads);
  return outcome.data;
}

void expect_each(const std::string& body, std::uint32_t (*expected)(std::uint32_t thread), Shape shape = {}) {
  for (std::uint32_t thread = 0; const std::uint32_t result : results(body, shape)) {
    ASSERT_EQ(result, expected(thread)) << "thread " << thread << " of " << body;
    ++thread;
  }
}

TEST(Instructions, ScalarCornerCases) {
  const std::vector<std::pair<std::string, std::uint32_t>> cases = {
      {"mul.hi.s32 %r0, -2, 3;", 0xFFFFFFFF},
      {"mul.hi.u32 %r0, -2, 3;", 2},
      {"div.s32 %r0, -7, 2;", 0xFFFFFFFD},
      {"rem.s32 %r0, -7, 2;", 0xFFFFFFFF},
      {"shr.s32 %r0, 0x80000000, 40;", 0xFFFFFFFF},
      {"shl.b32 %r0, 1, 32;", 0},
      {"min.u32 %r0, -1, 5;", 5},
      {"min.relu.s16x2 %r0, 0xFFFF0005, 0x00010007;", 5},
      {"max.f32 %r0, 0, 0f3F800000, 0f40000000;", 0x40000000},
      {"bfe.s32 %r0, 0xF00, 8, 4;", 0xFFFFFFFF},
      {"bfi.b32 %r0, 0xAB, 0xFFFFFFFF, 8, 8;", 0xFFFFABFF},
      {"prmt.b32 %r0, 0x33221180, 0x77665544, 0x8741;", 0xFF774411},
      {"shf.l.wrap.b32 %r0, 0x80000000, 1, 33;", 3},
      {"lop3.b32 %r0, 0xF0, 0xCC, 0xAA, 0x96;", 0x96},
      {"add.cc.u32 %r1, -1, 1; addc.u32 %r0, 0, 0;", 1},
      {"sub.cc.u32 %r1, 0, 1; subc.u32 %r0, 5, 0;", 4},
      {"cvt.sat.s8.s32 %r0, -300;", 0xFFFFFF80},
      {"add.rn.f32 %r0, 0f3F800000, 0f00000001;", 0x3F800000},
      {"add.rp.f32 %r0, 0f3F800000, 0f00000001;", 0x3F800001},
      {"fma.rm.f32 %r0, 0f3F800000, 0f3F800000, 0f80000001;", 0x3F7FFFFF},
      {"add.rp.f64 %rd0, 0d3FF0000000000000, 0d0000000000000001; cvt.u32.u64 %r0, %rd0;", 1},
      {"mul.ftz.f32 %r0, 0f00000001, 0f4B000000;", 0},
      {"max.f32 %r0, 0f7FC00000, 0f3F800000;", 0x3F800000},
      {"max.NaN.f32 %r0, 0f7FC00000, 0f3F800000;", 0x7FFFFFFF},
      {"min.f32 %r0, 0f00000000, 0f80000000;", 0x80000000},
      {"add.f16x2 %r0, 0x3C004000, 0x3C007BFF;", 0x40007BFF},
      {"cvt.rn.bf16x2.f32 %r0, 0f43818000, 0f3F808000;", 0x43823F80},
      {"cvt.rn.f16.f32 %h0, 0f477FF000; cvt.u32.u16 %r0, %h0;", 0x7C00},
      {"cvt.rn.f16.f32 %h0, 0f33800000; cvt.u32.u16 %r0, %h0;", 1},
      {"cvt.rn.satfinite.e4m3x2.f32 %h0, 0f7F800000, 0fBF800000; cvt.u32.u16 %r0, %h0;", 0x7EB8},
      {"cvt.rn.f16x2.e5m2x2 %r0, 0x7C01;", 0x7C000100},
      {"cvt.rna.tf32.f32 %r0, 0f3F801000;", 0x3F802000},
      {"cvt.rzi.s32.f32 %r0, 0f7FC00000;", 0},
      {"cvt.rzi.u32.f32 %r0, 0f7F800000;", 0xFFFFFFFF},
      {"cvt.rn.f32.u64 %r0, 0x8000008000000001;", 0x5F000001},
      {"setp.neu.f32 %p0, 0f7FC00000, 0f7FC00000; selp.u32 %r0, 1, 0, %p0;", 1},
      {"setp.ne.f32 %p0, 0f7FC00000, 0f7FC00000; selp.u32 %r0, 1, 0, %p0;", 0},
      {"{ .reg .b16 a, b; mov.b32 {a, b}, 0x11112222; mov.b32 %r0, {b, a}; }", 0x22221111},
  };
  for (const auto& [body, expected] : cases) EXPECT_EQ(results(body)[0], expected) << body;
}

TEST(Instructions, LanesExchangeValues) {
  expect_each("shfl.sync.bfly.b32 %r0, %tid0, 5, 31, -1;", [](std::uint32_t t) { return t ^ 5; });
  expect_each("shfl.sync.up.b32 %r0, %tid0, 2, 0x1800, -1;", [](std::uint32_t t) { return t % 8 < 2 ? t : t - 2; });
  expect_each("shfl.sync.idx.b32 %r0, %tid0, 1, 0x1C1F, -1;", [](std::uint32_t t) { return t / 4 * 4 + 1; });
  expect_each("vote.sync.ballot.b32 %r0, !%first, -1;", [](std::uint32_t) { return ~1U; });
  expect_each("redux.sync.add.u32 %r0, %tid0, -1;", [](std::uint32_t) { return 496U; });
  expect_each("bar.red.popc.u32 %r0, 0, !%first;", [](std::uint32_t) { return 95U; }, {96});
}

TEST(Instructions, DivergedLanesMeetAgain) {
  expect_each(R"(mov.u32 %r1, 0; bra test;
                 done: shfl.sync.bfly.b32 %r0, %r1, 1, 31, -1; bra end;
                 test: setp.ge.u32 %p0, %r1, %tid0; @%p0 bra done; add.u32 %r1, %r1, 1; bra test; end:)",
              [](std::uint32_t t) { return t ^ 1; });
}

TEST(Instructions, MatricesLoadByRowsAndColumns) {
  // Element i of shared memory is i, so row r of matrix 0 starts at 8r.
  const std::string fill = R"(mad.lo.u32 %r1, %tid0, 0x20002, 0x10000; st.shared.b32 [%slot], %r1; bar.warp.sync -1;
                              mad.lo.u32 %r2, %tid0, 12, %slot;)";
  expect_each(fill + "ldmatrix.sync.aligned.m8n8.x1.shared.b16 {%r0}, [%r2];",
              [](std::uint32_t t) { return 2 * t | (2 * t + 1) << 16; });
  expect_each(fill + "ldmatrix.sync.aligned.m8n8.x1.trans.shared.b16 {%r0}, [%r2];", [](std::uint32_t t) {
    const std::uint32_t first = 16 * (t % 4) + t / 4;
    return first | (first + 8) << 16;
  });
}

TEST(Instructions, MmaFollowsTheManualsFragments) {
  // A's upper left 8 x 4 holds 4 row + k and B's upper 4 x 8 holds 4 column + k. `%r0` is D[t / 4][2 (t % 4)].
  expect_each(R"(cvt.rn.f32.u32 %r1, %tid0;
                 mma.sync.aligned.m16n8k8.row.col.f32.tf32.tf32.f32 {%r0, %r2, %r3, %r4}, {%r1, 0, 0, 0}, {%r1, 0}, {0, 0, 0, 0};
                 cvt.rzi.u32.f32 %r0, %r0;)",
              [](std::uint32_t t) {
                std::uint32_t sum = 0;
                for (std::uint32_t k = 0; k < 4; ++k) sum += (t / 4 * 4 + k) * (t % 4 * 8 + k);
                return sum;
              });
}

TEST(Instructions, CopiesPadWithZeros) {
  expect_each(R"(selp.u32 %r1, 0, 4, %first; cp.async.ca.shared.global [%slot], [%mine+4], 4, %r1; cp.async.wait_all;
                 ld.shared.b32 %r0, [%slot];)",
              [](std::uint32_t t) { return t == 0 ? 0 : t + 1; });
}

TEST(Instructions, TensorLoadsSwizzleAndClip) {
  // The box is rows 28 to 35, of which four exist.
  expect_each(R"(@%first mbarrier.init.shared.b64 [shared+8192], 1; bar.sync 0;
                 @%first mbarrier.arrive.expect_tx.shared.b64 _, [shared+8192], 1024;
                 @%first cp.async.bulk.tensor.2d.shared::cta.global.mbarrier::complete_tx::bytes [shared], [%map, {0, 28}], [shared+8192];
                 mbarrier.try_wait.parity.shared.b64 %p0, [shared+8192], 0; ld.shared.b32 %r0, [%slot];)",
              [](std::uint32_t t) { return t < 128 ? 28 * 32 + (t ^ (t / 32 << 2)) : 0; }, {256});
}

TEST(Instructions, BlocksMayWaitForEachOther) {
  // Each block counts itself, then waits for all three.
  const Outcome outcome = simulate(R"(@%first red.relaxed.gpu.global.add.u32 [%data], 1;
                                      spin: ld.acquire.gpu.global.u32 %r0, [%data]; setp.lt.u32 %p0, %r0, 3; @%p0 bra spin;)",
                                   {32, 3});
  EXPECT_EQ(outcome.fault, "");
  EXPECT_EQ(outcome.data[0], 3);
}

}  // namespace
}  // namespace tilery::simulator
