// Processes that pass rows to their neighbours.
#pragma once

#include <memory>

#include "../lesson.hpp"

class Ring {
 public:
  virtual ~Ring() = default;

  /// Sends `edge` to one rank and receives `halo` from another, in the order of `stream`.
  virtual void shift(tl::View<float, 1> edge, int to, tl::View<float, 1> halo, int from) = 0;

  int rank = 0;
  int ranks = 1;
  /// On this rank's device.
  tl::Stream stream;
};

std::unique_ptr<Ring> join_ring();
