// Streams and events. Work is done as late as it can be, so a program that reads a result without waiting sees none.
#include <algorithm>
#include <optional>

#include "tests/simulator/driver/state.hpp"

namespace tilery::simulator {

struct Event {
  Context* context = nullptr;
  bool timed = false;
  /// How often it has been recorded, and how many of those the queue has reached.
  std::uint64_t recorded = 0;
  std::uint64_t reached = 0;
  std::chrono::steady_clock::time_point time;
  CapturePoint point;
};

namespace {

constexpr std::size_t longest_queue = 1024;
constexpr unsigned non_blocking = 1;
constexpr unsigned disable_timing = 2;

/// Null, `CU_STREAM_LEGACY` and `CU_STREAM_PER_THREAD`.
bool is_default(const Stream* handle) { return reinterpret_cast<std::uintptr_t>(handle) <= 2; }

Stream& default_stream(Context& context) {
  static auto* const streams = new std::map<const Context*, Stream>;
  return streams->try_emplace(&context, Stream{&context, true, {}}).first->second;
}

Event& uncaptured(Event* handle) {
  Event& event = *driver().events.at(handle);
  if (event.point.active()) event.point.capture->invalidated = true;
  require(!event.point.active(), Result::captured_event);
  return event;
}

/// The first query of unfinished work says so, and lets it finish.
void query(const Context* context, bool finished) {
  drain(context);
  require(finished, Result::not_ready);
}

}  // namespace

Stream& stream_of(Stream* handle) {
  return is_default(handle) ? default_stream(current_context()) : *driver().streams.at(handle);
}

void forbid_capture(Stream& stream) {
  if (stream.point.active()) stream.point.capture->invalidated = true;
  require(!stream.point.active(), Result::stream_capture_unsupported);
}

void enqueue(Stream& stream, Work work) {
  require(!stream.context->broken, Result::launch_failed);
  if (stream.point.active()) {
    require(!stream.point.capture->invalidated, Result::stream_capture_invalidated);
    Node& node = stream.point.capture->graph->nodes.emplace_back();
    node.dependencies = std::exchange(stream.point.dependencies, {&node});
    node.work = std::move(work);
    return;
  }
  if (&stream == &default_stream(*stream.context)) {
    for (const auto& [handle, other] : driver().streams.all()) {
      require(other->context != stream.context || !other->blocking || !other->point.active(),
              Result::stream_capture_implicit);
    }
  }
  if (driver().queue.size() >= longest_queue) drain(stream.context);
  driver().queue.emplace_back(stream.context, std::move(work));
}

DRIVER_CALL cuStreamCreate(Stream** stream, unsigned flags) {
  return call(__func__, [&] {
    *stream =
        driver().streams.add(std::make_shared<Stream>(Stream{&current_context(), (flags & non_blocking) == 0, {}}));
  });
}

DRIVER_CALL cuStreamDestroy_v2(Stream* stream) {
  return call(__func__, [&] { driver().streams.remove(stream); });
}

DRIVER_CALL cuStreamGetCtx(Stream* stream, Context** context) {
  return call(__func__, [&] { *context = stream_of(stream).context; });
}

DRIVER_CALL cuStreamSynchronize(Stream* stream) {
  return call(__func__, [&] {
    forbid_capture(stream_of(stream));
    drain(stream_of(stream).context);
  });
}

DRIVER_CALL cuStreamQuery(Stream* stream) {
  return call(__func__, [&] {
    forbid_capture(stream_of(stream));
    query(stream_of(stream).context, driver().queue.empty());
  });
}

DRIVER_CALL cuStreamWaitEvent(Stream* handle, Event* event, unsigned flags) {
  return call(__func__, [&] {
    CapturePoint& point = stream_of(handle).point;
    const CapturePoint& awaited = driver().events.at(event)->point;
    if (!awaited.active())
      return require(!point.active() || event->recorded == 0 || flags != 0, Result::stream_capture_isolation);
    require(!is_default(handle), Result::stream_capture_implicit);
    if (!point.active()) point = {awaited.capture, {}};
    require(point.capture == awaited.capture, Result::stream_capture_isolation);
    for (Node* node : awaited.dependencies) {
      if (std::ranges::count(point.dependencies, node) == 0) point.dependencies.push_back(node);
    }
  });
}

DRIVER_CALL cuLaunchHostFunc(Stream* stream, void (*function)(void*), void* data) {
  return call(__func__, [&] { enqueue(stream_of(stream), [=] { function(data); }); });
}

DRIVER_CALL cuEventCreate(Event** event, unsigned flags) {
  return call(__func__, [&] {
    Context& context = current_context();
    *event = driver().events.add(std::make_shared<Event>());
    (*event)->context = &context;
    (*event)->timed = (flags & disable_timing) == 0;
  });
}

DRIVER_CALL cuEventDestroy_v2(Event* event) {
  return call(__func__, [&] { driver().events.remove(event); });
}

DRIVER_CALL cuEventRecord(Event* handle, Stream* stream_handle) {
  return call(__func__, [&] {
    const std::shared_ptr<Event> event = driver().events.at(handle);
    Stream& stream = stream_of(stream_handle);
    require(event->context == stream.context, Result::invalid_handle);
    event->point = stream.point;
    if (stream.point.active()) return;
    enqueue(stream, [event] {
      ++event->reached;
      event->time = std::chrono::steady_clock::now();
    });
    ++event->recorded;
  });
}

DRIVER_CALL cuEventSynchronize(Event* event) {
  return call(__func__, [&] { drain(uncaptured(event).context); });
}

DRIVER_CALL cuEventQuery(Event* handle) {
  return call(__func__, [&] {
    const Event& event = uncaptured(handle);
    query(event.context, event.reached == event.recorded);
  });
}

DRIVER_CALL cuEventElapsedTime(float* milliseconds, Event* start, Event* end) {
  return call(__func__, [&] {
    for (Event* handle : {start, end}) {
      const Event& event = uncaptured(handle);
      require(event.timed && event.recorded > 0 && event.context == start->context, Result::invalid_handle);
      require(event.reached == event.recorded, Result::not_ready);
    }
    *milliseconds = std::chrono::duration<float, std::milli>(end->time - start->time).count();
  });
}

DRIVER_CALL cuEventElapsedTime_v2(float* milliseconds, Event* start, Event* end) {
  return cuEventElapsedTime(milliseconds, start, end);
}

}  // namespace tilery::simulator
