// One LLVM module, from empty to machine code. Only module.cpp sees LLVM's pass and target headers, which are slow.
#pragma once

#include <memory>
#include <string>
#include <string_view>

namespace llvm {
class LLVMContext;
class Module;
class OptPassGate;
class TargetMachine;
}  // namespace llvm

namespace tilery::codegen {

/// Each has a context of its own, so threads share nothing.
class Module {
 public:
  /// For NVPTX or for the host.
  Module(const std::string& triple, const std::string& processor, const std::string& features);
  Module(const Module&) = delete;
  Module& operator=(const Module&) = delete;
  ~Module();

  [[nodiscard]] llvm::LLVMContext& context() const { return *context_; }
  [[nodiscard]] llvm::Module& llvm() const { return *module_; }

  /// Copies in, as internal functions, what the module calls of a bitcode library.
  void link(std::string_view bitcode);
  /// Verifies the module, then runs a pipeline in `opt -passes` syntax.
  void optimise(std::string_view pipeline);

  [[nodiscard]] std::string text() const;
  /// PTX text for NVPTX, and a position-independent object for the host.
  std::string emit();

 private:
  std::unique_ptr<llvm::OptPassGate> gate_;
  std::unique_ptr<llvm::LLVMContext> context_;
  std::unique_ptr<llvm::TargetMachine> machine_;
  std::unique_ptr<llvm::Module> module_;
  std::string errors_;
};

/// A name that PTX and object files accept: letters, digits and underscores, and never a keyword or a library's symbol.
std::string symbol_for(std::string_view kernel_name);

}  // namespace tilery::codegen
