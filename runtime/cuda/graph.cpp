#include "runtime/cuda/graph.hpp"

#include <atomic>
#include <set>

#include "runtime/memory/blocks.hpp"
#include "runtime/streams/capture.hpp"
#include "support/support.hpp"

namespace tilery::runtime::cuda {
namespace {

struct Retained {
  Owner owner;
  Retained* next = nullptr;
};

constinit std::atomic<Retained*> dropped = nullptr;

void drop(void* pointer) {
  auto* retained = static_cast<Retained*>(pointer);
  retained->next = dropped.load();
  while (!dropped.compare_exchange_weak(retained->next, retained)) {
  }
}

void retain_in_graph(Handle graph, Owner owner) {
  auto retained = std::make_unique<Retained>(Retained{std::move(owner)});
  Handle object = nullptr;
  require(driver.cuUserObjectCreate(&object, retained.get(), drop, 1, user_object_no_destructor_sync),
          "tie memory or code to a graph");
  std::ignore = retained.release();
  const Result result = driver.cuGraphRetainUserObject(graph, object, 1, graph_user_object_move);
  if (result != Result::success) driver.cuUserObjectRelease(object, 1);
  require(result, "tie memory or code to a graph");
}

/// Where a captured stream's next node goes.
struct CapturePoint {
  explicit CapturePoint(Handle stream) {
    CaptureStatus status{};
    const void* edge_data = nullptr;
    require(driver.cuStreamGetCaptureInfo_v3(stream, &status, nullptr, &graph, &last, &edge_data, &count),
            "find a captured stream's graph");
    if (status != CaptureStatus::active)
      fail(
          "this stream's capture was spoilt by an earlier call, such as a wait for the device; end it, and capture "
          "again without that call");
  }

  Handle graph = nullptr;
  const Handle* last = nullptr;
  std::size_t count = 0;
};

void continue_after(Handle stream, Handle node) {
  require(driver.cuStreamUpdateCaptureDependencies(stream, &node, 1, stream_set_capture_dependencies),
          "continue a capture");
}

/// Our kernels let their successors start early, and another library's may ask to and then never wait. An empty node
/// between the two makes it wait in full. The early edge stays, since a graph that allocates memory can lose none.
void hold_back_foreign_kernels(Handle graph, const std::set<Handle>& ours) {
  constexpr const char* purpose = "order a graph's kernels";
  std::size_t count = 0;
  require(driver.cuGraphGetEdges_v2(graph, nullptr, nullptr, nullptr, &count), purpose);
  if (count == 0) return;
  std::vector<Handle> from(count);
  std::vector<Handle> to(count);
  std::vector<GraphEdge> edges(count);
  require(driver.cuGraphGetEdges_v2(graph, from.data(), to.data(), edges.data(), &count), purpose);
  for (std::size_t i = 0; i < count; ++i) {
    if (edges[i].from_port == 0 || !ours.contains(from[i]) || ours.contains(to[i])) continue;
    Handle between = nullptr;
    require(driver.cuGraphAddEmptyNode(&between, graph, &from[i], 1), purpose);
    require(driver.cuGraphAddDependencies_v2(graph, &between, &to[i], nullptr, 1), purpose);
  }
}

class GraphReplay final : public Replay {
 public:
  GraphReplay(Handle context, Owner graph, bool has_loops)
      : context_(context), graph_(std::move(graph)), has_loops_(has_loops) {
    Handle instance = nullptr;
    require(driver.cuGraphInstantiateWithFlags(&instance, graph_.get(), 0), "instantiate a graph");
    instance_ = own(context, instance, &Driver::cuGraphExecDestroy);
  }

  void launch(const Queue& queue) override {
    const ContextScope scope(context_);
    // The driver's graphs are not safe to share between threads.
    const std::scoped_lock lock(mutex_);
    if (!is_being_captured(queue.native)) {
      require(driver.cuGraphLaunch(instance_.get(), queue.native), "launch a graph");
      return;
    }
    if (has_loops_) fail("Graph::launch: CUDA cannot nest a graph that has a do_while; capture its body again instead");
    const CapturePoint point(queue.native);
    Handle node = nullptr;
    require(driver.cuGraphAddChildGraphNode(&node, point.graph, point.last, point.count, graph_.get()), "nest a graph");
    continue_after(queue.native, node);
    retain_in_capture(queue, shared_from_this());
  }

 private:
  Handle context_;
  Owner graph_;
  Owner instance_;
  bool has_loops_;
  std::mutex mutex_;
};

class StreamRecorder final : public Recorder {
 public:
  StreamRecorder(Gpu& gpu, Handle stream) : gpu_(gpu), counted_(count_capture(gpu)) {
    release_what_graphs_dropped();
    const ContextScope scope(gpu.context());
    require(driver.cuStreamBeginCapture_v2(stream, CaptureMode::relaxed), "begin a capture");
    open_.push_back({.stream = stream});
  }

  ~StreamRecorder() override {
    release_quietly(gpu_.context(), [&] {
      for (; !open_.empty(); open_.pop_back()) {
        Handle graph = nullptr;
        driver.cuStreamEndCapture(open_.back().stream, &graph);
        // A loop's body belongs to its node.
        if (graph != nullptr && open_.size() == 1) driver.cuGraphDestroy(graph);
      }
    });
  }

  void begin_loop(void* outer, void* body) override {
    const ContextScope scope(gpu_.context());
    WhileNodeParams loop{.context = gpu_.context()};
    require(driver.cuGraphConditionalHandleCreate(&loop.handle, CapturePoint(outer).graph, gpu_.context(), 1,
                                                  graph_cond_assign_default),
            "create a loop's condition");
    // The default is assigned once for each replay, but an inner loop starts many times.
    if (open_.size() > 1) set_condition(outer, loop.handle, nullptr);

    const CapturePoint point(outer);
    Handle node = nullptr;
    require(driver.cuGraphAddNode(&node, point.graph, point.last, point.count, &loop), "add a loop to a graph");
    continue_after(outer, node);
    require(driver.cuStreamBeginCaptureToGraph(body, loop.bodies[0], nullptr, nullptr, 0, CaptureMode::relaxed),
            "begin the capture of a loop's body");
    open_.push_back({.stream = body, .condition = loop.handle});
    has_loops_ = true;
  }

  void end_loop(const std::int32_t* again) override {
    const ContextScope scope(gpu_.context());
    set_condition(open_.back().stream, open_.back().condition, again);
    hold_back_foreign_kernels(end_innermost(), own_kernels_);
  }

  std::shared_ptr<Replay> finish(Owner retained) override {
    const RelaxedScope scope(gpu_.context());
    Owner graph = own(gpu_.context(), end_innermost(), &Driver::cuGraphDestroy);
    retain_in_graph(graph.get(), std::move(retained));
    hold_back_foreign_kernels(graph.get(), own_kernels_);
    return std::make_shared<GraphReplay>(gpu_.context(), std::move(graph), has_loops_);
  }

  void note_own_kernel(Handle stream) {
    const CapturePoint point(stream);
    own_kernels_.insert(point.last, point.last + point.count);
  }

 private:
  struct OpenCapture {
    Handle stream = nullptr;
    std::uint64_t condition = 0;
  };

  static Owner count_capture(Gpu& gpu) {
    gpu.count_capture(+1);
    return {&gpu, [](Gpu* counted) { counted->count_capture(-1); }};
  }

  void set_condition(Handle stream, std::uint64_t condition, const std::int32_t* flag) {
    gpu_.builtins().set_condition(stream, condition, flag);
    note_own_kernel(stream);
  }

  Handle end_innermost() {
    Handle graph = nullptr;
    require(driver.cuStreamEndCapture(open_.back().stream, &graph), "end a capture");
    open_.pop_back();
    return graph;
  }

  Gpu& gpu_;
  Owner counted_;
  /// The whole capture, then each loop that has begun and not ended.
  std::vector<OpenCapture> open_;
  std::set<Handle> own_kernels_;
  bool has_loops_ = false;
};

}  // namespace

std::unique_ptr<Recorder> make_recorder(Gpu& gpu, Handle stream) {
  return std::make_unique<StreamRecorder>(gpu, stream);
}

void note_own_kernel(const Queue& queue) {
  static_cast<StreamRecorder&>(queue.capture->recorder()).note_own_kernel(queue.native);
}

void retain_in_capture(const Queue& queue, Owner owner) {
  if (queue.capture != nullptr) {
    queue.capture->retain(std::move(owner));
  } else {
    retain_in_graph(CapturePoint(queue.native).graph, std::move(owner));
  }
}

void retain_array_in_capture(const Queue& queue, const void* address) {
  MemoryBlock* block = queue.capture == nullptr ? find_block(address) : nullptr;
  if (block == nullptr) return;
  block->has_left_home = true;
  const ContextScope scope(gpu(queue.device).context());
  retain_in_capture(queue, block->memory);
}

void release_what_graphs_dropped() {
  while (dropped.load(std::memory_order_relaxed) != nullptr) {
    for (Retained* each = dropped.exchange(nullptr); each != nullptr;) delete std::exchange(each, each->next);
  }
}

}  // namespace tilery::runtime::cuda
