// Each detector, on a program that is right, and on the same program with one fault planted in it.
#include "tests/simulator/tests/harness.hpp"

namespace tilery::simulator {
namespace {

/// `body` must pass, and must give `report` with a PTX line once `right` in it becomes `wrong`.
void plant(std::string body, const std::string& right, const std::string& wrong, const std::string& report,
           Shape shape = {}) {
  EXPECT_EQ(simulate(body, shape).fault, "");
  ASSERT_NE(body.find(right), std::string::npos);
  const std::string fault = simulate(body.replace(body.find(right), right.size(), wrong), shape).fault;
  EXPECT_NE(fault.find(report), std::string::npos) << "wanted: " << report << "\nfound: " << fault;
  EXPECT_NE(fault.find("PTX line "), std::string::npos) << fault;
}

TEST(Detectors, ReportsNameBothLines) {
  const std::string fault = simulate("st.shared.b32 [%slot], 1;\nld.shared.b32 %r0, [shared];").fault;
  EXPECT_NE(fault.find("line " + std::to_string(first_body_line) + " (`st.shared.b32 [%slot], 1;`)"), std::string::npos)
      << fault;
  EXPECT_NE(fault.find("line " + std::to_string(first_body_line + 1) + " (`ld.shared"), std::string::npos) << fault;
}

TEST(Detectors, UnknownText) {
  plant("add.s32 %r0, %r0, 1;", "add", "sad", "unknown instruction `sad.s32`");
  plant("add.s32 %r0, %r0, 1;", "add", "add.sat", "unknown modifier `.sat`");
  plant("add.s32 %r0, %r0, 1;", "%r0", "%r16", "unknown name `%r16`");
}

TEST(Detectors, Bounds) {
  plant("ld.global.b32 %r0, [%data+4092];", "4092", "4096", "outside any allocation");
  plant("st.global.b32 [%mine+0], 1;", "+0", "+-4", "outside any allocation");
  plant("st.shared.b32 [shared+16380], 1;", "16380", "16384", "outside shared memory");
  plant(".local .b32 frame[2]; st.local.b32 [frame+4], 1;", "+4", "+8", "outside local memory");
}

TEST(Detectors, Alignment) { plant("ld.global.v2.b32 {%r0, %r1}, [%data+8];", "+8", "+4", "misaligned"); }

TEST(Detectors, UnwrittenSharedMemory) {
  plant("st.shared.b32 [%slot], 1; ld.shared.b32 %r0, [%slot+0];", "+0", "+128", "unwritten shared memory");
}

TEST(Detectors, SharedRaces) {
  const std::string body = R"(st.shared.b32 [%slot], 0; bar.sync 1; st.shared.b32 [%slot], 1; bar.sync 2;
                              xor.b32 %r1, %slot, 128; ld.shared.b32 %r0, [%r1]; bar.sync 3; st.shared.b32 [%slot], 2;)";
  plant(body, "bar.sync 2", "bar.warp.sync -1", "shared-memory race", {64});
  plant(body, "bar.sync 3", "bar.warp.sync -1", "shared-memory race", {64});
  plant("st.shared.b32 [%slot], 1; bar.warp.sync -1; ld.shared.b32 %r0, [shared];", "bar.warp.sync -1;", "",
        "shared-memory race");
  plant("st.shared.b32 [shared], 7;", "7", "%tid0", "shared-memory race");
  plant("mad.lo.u32 %r1, %tid0, -3, %slot; st.shared.b8 [%r1], %tid0;", "-3", "-4", "shared-memory race");
}

TEST(Detectors, GlobalRacesWithinABlock) {
  plant("st.global.b32 [%mine], 9; bar.sync 0; ld.global.b32 %r0, [%mine+4];", "bar.sync 0;", "", "global-memory race",
        {64});
  plant("ld.global.b32 %r0, [%mine+4]; bar.sync 0; st.global.b32 [%mine], 9;", "bar.sync 0;", "", "global-memory race",
        {64});
  plant("red.global.add.u32 [%data], 1; bar.sync 0; ld.global.b32 %r0, [%data];", "bar.sync 0;", "",
        "global-memory race", {64});
  plant("st.global.b32 [%mine], 9; ld.global.b32 %r0, [%mine];", "ld.global", "ld.global.nc", "ld.global.nc of memory");
}

TEST(Detectors, CopiesBeforeTheirWait) {
  const std::string body = R"(cp.async.ca.shared.global [%slot], [%mine], 4; cp.async.commit_group;
                              cp.async.wait_group 0; bar.sync 0; ld.shared.b32 %r0, [shared];)";
  plant(body, "wait_group 0", "wait_group 1", "asynchronous result before its wait");
  plant(body, "cp.async.commit_group;", "", "asynchronous result before its wait");
  plant(body, "bar.sync 0;", "", "shared-memory race");
}

TEST(Detectors, CopiesThatEndOnAnMbarrier) {
  const std::string body = R"(
      @%first mbarrier.init.shared.b64 [shared+8192], 32; bar.sync 1;
      cp.async.ca.shared.global [%slot], [%mine], 4; cp.async.mbarrier.arrive.noinc.shared.b64 [shared+8192];
      mbarrier.try_wait.parity.shared.b64 %p0, [shared+8192], 0; ld.shared.b32 %r0, [shared];)";
  plant(body, "[shared+8192], 0;", "[shared+8192], 1;", "asynchronous result before its wait");
  plant(body, ", 32;", ", 33;", "deadlock");
}

TEST(Detectors, DivergentBarriers) {
  plant("setp.lt.u32 %p0, %tid0, 64; @!%p0 bra end; bar.sync 0; end:", "64", "32", "divergent barrier", {64});
  plant("setp.lt.u32 %p0, %tid0, 64; @!%p0 bra end; bar.sync 0; end:", "64", "7", "divergent barrier");
  plant("setp.lt.u32 %p0, %tid0, 64; @%p0 bar.sync 0;", "64", "7", "divergent barrier");
}

TEST(Detectors, Deadlocks) {
  plant("shr.u32 %r0, %tid0, 6; bar.sync %r0;", ", 6", ", 5", "deadlock", {64});
  plant("spin: ld.relaxed.gpu.global.u32 %r0, [%data+4]; setp.eq.u32 %p0, %r0, 0; @%p0 bra spin;", "+4", "+0",
        "deadlock");
}

constexpr const char* tensor_round_trip = R"(
    @%first mbarrier.init.shared.b64 [shared+8192], 1; bar.sync 1;
    @%first mbarrier.arrive.expect_tx.shared.b64 _, [shared+8192], 1024;
    @%first cp.async.bulk.tensor.2d.shared::cta.global.mbarrier::complete_tx::bytes [shared], [%map, {0, 0}], [shared+8192];
    mbarrier.try_wait.parity.shared.b64 %p0, [shared+8192], 0;
    st.shared.b32 [%slot], 5; fence.proxy.async; bar.sync 2;
    @%first cp.async.bulk.tensor.2d.global.shared::cta.bulk_group [%map, {0, 8}], [shared];
    cp.async.bulk.commit_group; cp.async.bulk.wait_group.read 0; bar.sync 3; st.shared.b32 [%slot], 6;)";

TEST(Detectors, TensorCopies) {
  plant(tensor_round_trip, "bar.sync 1;", "", "mbarrier", {64});
  plant(tensor_round_trip, ", 1024", ", 2048", "deadlock", {64});
  plant(tensor_round_trip, "[shared+8192], 0;", "[shared+8192], 1; bar.sync 4;", "asynchronous result before its wait",
        {64});
  plant(tensor_round_trip, "fence.proxy.async;", "", "missing fence.proxy.async", {64});
  plant(tensor_round_trip, "read 0", "read 1", "asynchronous operation that was not waited for", {64});
  plant(tensor_round_trip, "{0, 0}", "{1, 0}", "misaligned", {64});
  plant(tensor_round_trip, "{0, 8}", "{0, -1}", "negative coordinate", {64});
  EXPECT_EQ(simulate(tensor_round_trip, {64}).data[8 * 32], 5);
}

TEST(Detectors, BulkAdditions) {
  const std::string body = R"(
      st.shared.b32 [%slot], 5; fence.proxy.async; bar.sync 0;
      @%first cp.reduce.async.bulk.tensor.2d.global.shared::cta.add.bulk_group [%map, {0, 8}], [shared];
      @%first cp.reduce.async.bulk.tensor.2d.global.shared::cta.add.bulk_group [%map, {0, 8}], [shared];
      cp.async.bulk.commit_group; cp.async.bulk.wait_group 0; bar.sync 1; ld.global.b32 %r0, [%data+1024];)";
  EXPECT_EQ(simulate(body, {256}).data[8 * 32], 8 * 32 + 10);
  plant(body, "wait_group 0", "wait_group.read 0", "asynchronous operation that was not waited for", {256});
}

TEST(Detectors, Wgmma) {
  const std::string body = R"(
      st.shared.b32 [%slot], 0x3C003C00; fence.proxy.async; bar.sync 0;
      add.f32 %r0, 0, 0; wgmma.fence.sync.aligned; mov.b64 %rd0, 0x800080040;
      wgmma.mma_async.sync.aligned.m64n8k16.f32.f16.f16 {%r0, %r1, %r2, %r3}, {0x3C003C00, 0, 0, 0}, %rd0, 0, 1, 1, 0;
      wgmma.commit_group.sync.aligned; mov.b32 %r4, %r0; wgmma.wait_group.sync.aligned 0;
      st.global.b32 [%mine], %r4; bar.sync 1; st.shared.b32 [%slot], 0;)";
  EXPECT_EQ(simulate(body, {128}).data[127], 0x41000000) << "eight products of ones";
  plant(body, "fence.proxy.async;", "", "missing fence.proxy.async", {128});
  plant(body, "mov.b64", "add.f32 %r0, 0, 0; mov.b64", "missing wgmma.fence", {128});
  plant(body, "aligned 0;", "aligned 1;", "accumulator is still in flight", {128});
  plant(body, "bar.sync 1;", "", "race", {128});

  const std::string twice = R"(
      st.shared.b32 [%slot], 0; fence.proxy.async; bar.sync 0;
      add.s32 %r4, 0, 0; wgmma.fence.sync.aligned; mov.b64 %rd0, 0x800080040;
      wgmma.mma_async.sync.aligned.m64n8k16.f32.f16.f16 {%r0, %r1, %r2, %r3}, {%r4, 0, 0, 0}, %rd0, 0, 1, 1, 0;
      wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0; add.s32 %r4, %r4, 1;)";
  plant(twice, "aligned 0;", "aligned 1;", "first operand is still in flight", {128});
}

TEST(Detectors, Clusters) {
  const std::string body = R"(
      st.shared.b32 [%slot], %tid0; barrier.cluster.arrive.aligned; barrier.cluster.wait.aligned;
      xor.b32 %r1, %cluster_ctarank, 1; mapa.shared::cluster.u32 %r2, %slot, %r1; ld.shared::cluster.b32 %r0, [%r2];
      barrier.cluster.arrive; barrier.cluster.wait;)";
  plant(body, "arrive.aligned", "arrive.relaxed.aligned", "shared-memory race", {32, 2, 2});
  plant(body, "barrier.cluster.arrive; barrier.cluster.wait;", "", "has exited", {32, 2, 2});
}

TEST(Detectors, EarlyStarts) {
  plant("griddepcontrol.wait; ld.global.b32 %r0, [%mine];", ".wait", ".launch_dependents", "before griddepcontrol.wait",
        {.starts_early = true});
}

TEST(Detectors, RegistersThatNobodyGaveUp) {
  // 384 threads start with 168 registers each.
  plant(
      R"(setp.lt.u32 %p0, %tid0, 128; @%p0 setmaxnreg.dec.sync.aligned.u32 40; @!%p0 setmaxnreg.inc.sync.aligned.u32 232;)",
      "232", "240", "deadlock", {384});
}

}  // namespace
}  // namespace tilery::simulator
