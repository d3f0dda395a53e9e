// The meaning of the elementwise operations, in LLVM IR: all that the back ends share below the tile IR.
#pragma once

#include <span>
#include <string>

#include "ir/core/function.hpp"

namespace llvm {
class IRBuilderBase;
class Type;
class Value;
}  // namespace llvm

namespace tilery::codegen {

/// Every function takes LLVM scalars or vectors alike. `bool` is i1, tf32 is `float`, and the other small floats are
/// integers that hold their bits, so that no target needs a run-time library for them.
class Elementwise {
 public:
  explicit Elementwise(llvm::IRBuilderBase& builder) : b_(builder) {}
  Elementwise(const Elementwise&) = delete;
  Elementwise& operator=(const Elementwise&) = delete;
  virtual ~Elementwise() = default;

  [[nodiscard]] llvm::Type* type(ir::ElementType element) const;
  [[nodiscard]] llvm::Value* constant(ir::Number number) const;

  /// `from` is the element type of the last operand, and `to` that of the result.
  llvm::Value* apply(ir::Opcode code, ir::ElementType from, ir::ElementType to, std::span<llvm::Value* const> operands);
  llvm::Value* apply(const ir::Op& op, std::span<llvm::Value* const> operands);

 protected:
  /// An operation with the `math` trait, or `rem`, on `float` or `double`.
  virtual llvm::Value* math(ir::Opcode code, std::span<llvm::Value* const> operands) = 0;
  /// Of a `y` from 1 to 2. It need not be correctly rounded.
  virtual llvm::Value* moderate_quotient(llvm::Value* x, llvm::Value* y);
  /// Between `float` and an 8- or 16-bit float. The defaults need only integer instructions.
  virtual llvm::Value* widen(llvm::Value* x, ir::ElementType from);
  virtual llvm::Value* narrow(llvm::Value* x, ir::ElementType to);

  [[nodiscard]] llvm::IRBuilderBase& builder() const { return b_; }

 private:
  llvm::Value* cast(llvm::Value* x, ir::ElementType from, ir::ElementType to);
  llvm::Value* on_integers(ir::Opcode code, bool is_signed, std::span<llvm::Value* const> x);
  llvm::Value* on_floats(ir::Opcode code, std::span<llvm::Value* const> x);
  llvm::Value* sigmoid(llvm::Value* x);

  llvm::IRBuilderBase& b_;
};

/// The format for C's printf that writes a `print`'s line.
std::string printf_format(const ir::Op& print);

}  // namespace tilery::codegen
