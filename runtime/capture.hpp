// Follows a capture's streams and their order, whichever device it is for.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <tilery/stream.hpp>

#include "runtime/backend.hpp"

namespace tilery::runtime {

/// Positions in `GraphState::nodes`.
using NodeList = std::vector<int>;

struct EventState {
  Device device = Device::cpu();
  Owner native;
  /// The capture or loop body that recorded it, or 0, and the nodes that it follows there.
  std::uint64_t scope = 0;
  NodeList after;
};

struct GraphNode {
  std::string label;
  NodeList after;
  /// The loop node whose body holds it, or -1.
  int loop = -1;
};

struct GraphState {
  Device device = Device::cpu();
  std::shared_ptr<Replay> replay;
  std::vector<GraphNode> nodes;
  std::vector<detail::AnyView> writes;
};

class Capture {
 public:
  /// Records what `body` enqueues, with the current stream redirected.
  static GraphState record(const std::function<void()>& body);

  /// A stream's first use forks it from the current scope's own stream, and the scope's end joins it.
  Queue queue_for(const Stream& stream);

  void add_node(const Queue& queue, std::string_view label, std::span<const detail::AnyView> writes);
  void add_loop(const Stream& stream, const std::int32_t* again, const std::function<void()>& body);
  EventState record_event(const Stream& stream);
  void wait(const Stream& stream, const EventState& event);

  /// Keeps `owner` for as long as the graph may run.
  void retain(Owner owner) { retained_->push_back(std::move(owner)); }

  [[nodiscard]] Recorder& recorder() const { return *recorder_; }

 private:
  /// A stream that is part of a scope.
  struct Lane {
    Stream asked_for;
    /// A stand-in, where the stream cannot be captured or an outer scope has it.
    Stream used;
    NodeList last;
  };

  /// The whole capture, or a loop's body. Its own stream is the first lane.
  struct Scope {
    /// Zero once an exception has left it.
    std::uint64_t id;
    int loop;
    std::vector<Lane> lanes;
  };

  explicit Capture(Device device);

  void run_scope(const Stream& stream, int loop, const std::function<void()>& body);
  void require_intact() const;
  void join(std::vector<Lane>& lanes);
  Lane* find_lane(const Stream& stream);
  Lane& add_lane(const Stream& stream);
  Lane& lane_for(const Stream& stream);
  Queue queue_of(const Lane& lane);
  EventState mark(const Lane& lane);
  void follow(Lane& lane, const EventState& event);

  Backend& backend_;
  GraphState graph_;
  std::shared_ptr<std::vector<Owner>> retained_ = std::make_shared<std::vector<Owner>>();
  std::vector<Scope> scopes_;
  /// Last, so that an abandoned capture ends before its streams go back to the pool.
  std::unique_ptr<Recorder> recorder_;
};

}  // namespace tilery::runtime
