#pragma once

#include <fmt/format.h>

#include <string_view>
#include <utility>

#include <tilery/language/shape.hpp>

#include "frontend/tracer.hpp"
#include "ir/builder.hpp"

namespace tilery::frontend {

/// One operation of the language, as the user called it: a builder at the end of the trace, the checks that operations
/// share, and errors that name the user's line and the operation.
class Call : public ir::Builder {
 public:
  Call(std::string_view name, Source where);

  [[nodiscard]] Tracer& tracer() const { return tracer_; }
  [[nodiscard]] std::string_view name() const { return name_; }

  /// The text gives the cause, and then the remedy.
  template <class... Args>
  [[noreturn]] void fail(fmt::format_string<Args...> text, Args&&... args) const {
    fail_with(fmt::format(text, std::forward<Args>(args)...));
  }

  [[nodiscard]] const Tracer::Entry& entry(Ref ref) const;
  [[nodiscard]] ir::Value* tile(Ref ref) const { return entry(ref).value; }
  /// Converted to `type`.
  ir::Value* operand(const detail::Operand& x, ElementType type);
  /// The same, for an operand that must have one element.
  ir::Value* scalar(const detail::Operand& x, ElementType type, std::string_view what);
  /// A handle's name for a result.
  [[nodiscard]] Ref result(ir::Value* value) const { return tracer_.add(value); }

  /// Resolves a negative axis.
  [[nodiscard]] int axis(std::int64_t axis, const ir::Shape& shape) const;
  [[nodiscard]] int axis(std::int64_t axis, int rank, std::string_view of) const;
  /// An order of all the axes.
  [[nodiscard]] ir::Attributes order(const Shape& order, int rank, std::string_view of) const;
  /// Checked against the limits.
  [[nodiscard]] ir::Shape shape(const Shape& shape) const;

  [[nodiscard]] ir::Shape common_shape(const std::vector<ir::Shape>& shapes) const;
  ir::Values broadcast_together(ir::Values values);
  ir::Value* broadcast_to(ir::Value* x, const ir::Shape& shape);
  ir::Value* iota(ElementType type, const ir::Shape& shape, int axis);
  /// `index` times `extent`. Where that would wrap, some other position that is outside every array.
  ir::Value* tile_start(ir::Value* index, std::int64_t extent);

 private:
  Call(Tracer& tracer, std::string_view name, Source where);
  [[noreturn]] void fail_with(const std::string& text) const;

  Tracer& tracer_;
  std::string_view name_;
};

}  // namespace tilery::frontend
