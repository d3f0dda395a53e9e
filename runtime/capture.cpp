#include "runtime/capture.hpp"

#include <algorithm>
#include <atomic>

#include "runtime/support.hpp"
#include "runtime/thread_state.hpp"

namespace tilery::runtime {

using detail::Access;

Capture::Capture(Device device) : backend_(backend(device)), graph_{.device = device} {}

GraphState Capture::record(const std::function<void()>& body) {
  ThreadState& thread = this_thread();
  if (thread.capture != nullptr) fail("capture: this thread is already capturing; call the inner body directly");

  Capture capture(Device::current());
  const Stream stream = Stream::create();
  capture.recorder_ = capture.backend_.begin_capture(Access::native(stream));
  const Override capturing(thread.capture, &capture);
  capture.run_scope(stream, -1, body);
  capture.graph_.replay = capture.recorder_->finish(capture.retained_);
  return std::move(capture.graph_);
}

void Capture::run_scope(const Stream& stream, int loop, const std::function<void()>& body) {
  static constinit std::atomic<std::uint64_t> scopes_so_far = 0;
  scopes_.push_back({.id = ++scopes_so_far, .loop = loop, .lanes = {{.asked_for = stream, .used = stream}}});
  const Override redirected(this_thread().current, &stream);
  const std::size_t depth = scopes_.size() - 1;
  try {
    body();
    require_intact();
    join(scopes_[depth].lanes);
  } catch (...) {
    // The lanes stay, so that their streams outlive the recorder, which ends their capture.
    scopes_.back().id = 0;
    try {
      // The driver frees a loop's body twice if its capture ends unjoined.
      join(scopes_[depth].lanes);
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the first error is the one to report
    }
    throw;
  }
  scopes_.pop_back();
}

void Capture::require_intact() const {
  if (scopes_.back().id == 0) fail("capture: an exception left the body of a do_while; capture again");
}

void Capture::join(std::vector<Lane>& lanes) {
  for (std::size_t i = 1; i < lanes.size(); ++i) follow(lanes.front(), mark(lanes[i]));
}

void Capture::add_loop(const Stream& stream, const std::int32_t* again, const std::function<void()>& body) {
  const Queue outer = queue_for(stream);
  add_node(outer, "do_while", {});
  const Stream inner = Stream::create(graph_.device);
  recorder_->begin_loop(outer.native, Access::native(inner));
  run_scope(inner, static_cast<int>(graph_.nodes.size()) - 1, body);
  recorder_->end_loop(again);
}

Capture::Lane* Capture::find_lane(const Stream& stream) {
  if (Access::device(stream) != graph_.device) {
    fail(
        "capture: the graph is for {}, but this work is for {}; make that device current with a StreamScope before "
        "capturing",
        to_string(graph_.device), to_string(Access::device(stream)));
  }
  require_intact();
  std::vector<Lane>& lanes = scopes_.back().lanes;
  // The default stream cannot be captured, so it means the scope's own.
  if (Access::native(stream) == nullptr) return lanes.data();
  const auto found = std::ranges::find(lanes, stream, &Lane::asked_for);
  return found == lanes.end() ? nullptr : &*found;
}

Capture::Lane& Capture::add_lane(const Stream& stream) {
  const bool is_taken = std::ranges::any_of(
      scopes_, [&](const Scope& scope) { return std::ranges::count(scope.lanes, stream, &Lane::used) != 0; });
  return scopes_.back().lanes.emplace_back(Lane{stream, is_taken ? Stream::create(graph_.device) : stream});
}

Capture::Lane& Capture::lane_for(const Stream& stream) {
  if (Lane* lane = find_lane(stream)) return *lane;
  const EventState fork = mark(scopes_.back().lanes.front());
  Lane& lane = add_lane(stream);
  follow(lane, fork);
  return lane;
}

Queue Capture::queue_of(const Lane& lane) {
  return {.device = graph_.device, .native = Access::native(lane.used), .capture = this};
}

Queue Capture::queue_for(const Stream& stream) { return queue_of(lane_for(stream)); }

EventState Capture::mark(const Lane& lane) {
  return {.device = graph_.device,
          .native = backend_.record_event(queue_of(lane)),
          .scope = scopes_.back().id,
          .after = lane.last};
}

void Capture::follow(Lane& lane, const EventState& event) {
  backend_.wait_for_event(queue_of(lane), event.native.get());
  for (const int node : event.after) {
    if (std::ranges::count(lane.last, node) == 0) lane.last.push_back(node);
  }
}

EventState Capture::record_event(const Stream& stream) { return mark(lane_for(stream)); }

void Capture::wait(const Stream& stream, const EventState& event) {
  if (event.scope == 0) {
    // A graph cannot depend on work outside it, but once that work is done no replay needs to.
    backend(event.device).synchronize_event(event.native.get());
    return;
  }
  Lane* lane = find_lane(stream);
  if (event.scope != scopes_.back().id) {
    fail(
        "Stream::wait: the event was recorded in another capture, or on the other side of a do_while; record it in "
        "the same body, or wait for it outside the loop");
  }
  follow(lane != nullptr ? *lane : add_lane(stream), event);
}

void Capture::add_node(const Queue& queue, std::string_view label, std::span<const detail::AnyView> writes) {
  Scope& scope = scopes_.back();
  Lane& lane =
      *std::ranges::find(scope.lanes, queue.native, [](const Lane& each) { return Access::native(each.used); });
  const NodeList this_one{static_cast<int>(graph_.nodes.size())};
  graph_.nodes.push_back(
      {.label = std::string(label), .after = std::exchange(lane.last, this_one), .loop = scope.loop});
  graph_.writes.insert(graph_.writes.end(), writes.begin(), writes.end());
}

}  // namespace tilery::runtime
