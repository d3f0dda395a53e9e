#pragma once

#include <stdexcept>

#include <tilery/detail/export.hpp>

namespace tilery {

/// Every failure that Tilery reports. The text names the cause and the remedy.
class TILERY_API Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

}  // namespace tilery
