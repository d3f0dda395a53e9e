// The driver's objects. One lock guards them all, and one queue holds the work of all streams until somebody waits.
#pragma once

#include <chrono>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "tests/simulator/driver/api.hpp"
#include "tests/simulator/machine/heap.hpp"

namespace tilery::simulator {

/// Ends a driver call with an error.
struct Refusal {
  Result result;
};

inline void require(bool condition, Result otherwise = Result::invalid_value) {
  if (!condition) throw Refusal{otherwise};
}

/// From the environment.
struct Settings {
  Settings();

  int devices;
  /// Times ten.
  int capability;
  int multiprocessors;
  int driver_version;
  std::size_t memory_bytes;
  std::uint64_t seed;
  /// The program that must also accept each module, or empty.
  std::string ptxas;

  [[nodiscard]] int shared_bytes_per_block() const;
};

/// A device's primary context, which is the only kind here.
struct Context {
  int device = 0;
  int references = 0;
  /// A kernel went wrong, so every later call fails.
  bool broken = false;
};

using Work = std::function<void()>;

struct Node {
  std::vector<Node*> dependencies;
  Work work;
  /// Of a conditional node.
  std::shared_ptr<Graph> body;
  Graph* body_handle = nullptr;
  DevicePointer condition = 0;
  bool repeats = false;
};

struct Graph {
  /// Each comes after its dependencies.
  std::deque<Node> nodes;
  /// User objects and the words of conditional handles.
  std::vector<std::shared_ptr<void>> retained;
  /// Gives conditional handles their defaults.
  std::vector<Work> preludes;
};

struct Capture {
  Graph* graph = nullptr;
  Stream* origin = nullptr;
  std::uint64_t id = 0;
  bool owns_graph = false;
  bool active = true;
  bool invalidated = false;
};

/// Where a stream is in a capture, or was when an event was recorded.
struct CapturePoint {
  std::shared_ptr<Capture> capture;
  std::vector<Node*> dependencies;

  [[nodiscard]] bool active() const { return capture && capture->active; }
};

struct Stream {
  Context* context = nullptr;
  bool blocking = true;
  CapturePoint point;
};

/// The live objects of one type, so that a stale or foreign handle is refused.
template <class T>
class Handles {
 public:
  T* add(std::shared_ptr<T> object) {
    T* handle = object.get();
    objects_[handle] = std::move(object);
    return handle;
  }

  const std::shared_ptr<T>& at(const T* handle) const {
    const auto found = objects_.find(handle);
    require(found != objects_.end(), Result::invalid_handle);
    return found->second;
  }

  void remove(const T* handle) {
    const std::shared_ptr<T> keep_until_erased = at(handle);
    objects_.erase(handle);
  }

  [[nodiscard]] const std::map<const T*, std::shared_ptr<T>>& all() const { return objects_; }

 private:
  std::map<const T*, std::shared_ptr<T>> objects_;
};

struct Event;
struct Library;

struct Driver {
  std::recursive_mutex mutex;
  Settings settings;
  /// The process that called `cuInit`. A forked child cannot use the driver.
  int process = 0;

  std::deque<Context> contexts;
  Heap heap;
  Handles<Stream> streams;
  Handles<Event> events;
  Handles<Library> libraries;
  Handles<Graph> graphs;
  Handles<Work> executable_graphs;

  std::deque<std::pair<Context*, Work>> queue;
  std::string last_fault;

  std::map<std::string, std::int64_t, std::less<>> calls;
  std::string failing_function;
  int calls_before_failure = 0;
  Result failure = Result::unknown;
};

Driver& driver();

/// The calling thread's stack of contexts.
std::vector<Context*>& context_stack();

/// Refuses if the thread has no context, or a broken one.
Context& current_context();
Context& context_of_device(int device);

/// Resolves the handles of the default streams too, which need a current context.
Stream& stream_of(Stream* handle);

/// Adds work to a stream, or to the graph that it is capturing.
void enqueue(Stream& stream, Work work);

/// Does all queued work, and refuses if `context` is then broken.
void drain(const Context* context);

/// Ends a capture's validity, and refuses, if the stream is in one.
void forbid_capture(Stream& stream);

/// Refuses an allocation or a wait while this thread has begun a capture that is not relaxed.
void forbid_strict_capture();

/// Runs one driver call under the lock. `function` is `__func__`.
Result call(std::string_view function, const std::function<void()>& body);

void report(std::string_view text);

}  // namespace tilery::simulator
