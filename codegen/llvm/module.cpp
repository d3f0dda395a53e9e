#include "codegen/llvm/module.hpp"

#include <llvm/Bitcode/BitcodeReader.h>
#include <llvm/IR/DiagnosticInfo.h>
#include <llvm/IR/DiagnosticPrinter.h>
#include <llvm/IR/LegacyPassManager.h>
#include <llvm/IR/Module.h>
#include <llvm/IR/OptBisect.h>
#include <llvm/IR/Verifier.h>
#include <llvm/Linker/Linker.h>
#include <llvm/MC/TargetRegistry.h>
#include <llvm/Passes/PassBuilder.h>
#include <llvm/Support/CommandLine.h>
#include <llvm/Support/TargetSelect.h>
#include <llvm/Target/TargetMachine.h>

#include <array>
#include <mutex>

#include "ir/core/function.hpp"

namespace tilery::codegen {
namespace {

void initialise_llvm() {
  LLVMInitializeNVPTXTargetInfo();
  LLVMInitializeNVPTXTarget();
  LLVMInitializeNVPTXTargetMC();
  LLVMInitializeNVPTXAsmPrinter();
  llvm::InitializeNativeTarget();
  llvm::InitializeNativeTargetAsmPrinter();
  // These options have no other interface. They are global, but this copy of LLVM is ours alone.
  const std::array arguments = {"tilery", "-nvptx-short-ptr", "-nvvm-reflect-add=__CUDA_PREC_SQRT=1"};
  llvm::cl::ParseCommandLineOptions(arguments.size(), arguments.data(), "", &llvm::nulls());
}

// Without a handler, LLVM prints an error and ends the process.
void collect_error(const llvm::DiagnosticInfo* diagnostic, void* errors) {
  if (diagnostic->getSeverity() != llvm::DS_Error) return;
  llvm::raw_string_ostream stream(*static_cast<std::string*>(errors));
  llvm::DiagnosticPrinterRawOStream printer(stream);
  diagnostic->print(printer);
}

// The assembler repeats what these passes do, so they would only cost time.
struct LeftToTheAssembler final : llvm::OptPassGate {
  explicit LeftToTheAssembler(bool is_long) : is_long(is_long) {}

  [[nodiscard]] bool isEnabled() const override { return true; }
  [[nodiscard]] bool shouldRunPass(llvm::StringRef name, llvm::StringRef /*unit*/) const override {
    // This one does some good, but goes over the whole function again for each use of a widened integer.
    if (name == "codegenprepare") return !is_long;
    return name != "slsr" && name != "nary-reassociate" && name != "early-cse";
  }

  bool is_long;
};

}  // namespace

Module::Module(const std::string& triple, const std::string& processor, const std::string& features)
    : context_(std::make_unique<llvm::LLVMContext>()), module_(std::make_unique<llvm::Module>("tilery", *context_)) {
  static std::once_flag once;
  std::call_once(once, initialise_llvm);
  context_->setDiagnosticHandlerCallBack(collect_error, &errors_);
  const llvm::Triple parsed(triple);
  const llvm::Target* target = llvm::TargetRegistry::lookupTarget(parsed, errors_);
  if (target == nullptr) ir::internal_error(errors_);
  machine_.reset(target->createTargetMachine(parsed, processor, features, {}, llvm::Reloc::PIC_));
  module_->setTargetTriple(parsed);
  module_->setDataLayout(machine_->createDataLayout());
}

Module::~Module() = default;

void Module::link(std::string_view bitcode) {
  auto library = llvm::getLazyBitcodeModule(llvm::MemoryBufferRef(bitcode, "library"), *context_);
  if (!library) ir::internal_error(llvm::toString(library.takeError()));
  (*library)->setTargetTriple(module_->getTargetTriple());
  (*library)->setDataLayout(module_->getDataLayout());
  const auto internalise = [](llvm::Module& module, const llvm::StringSet<>& added) {
    for (const auto& name : added) {
      llvm::GlobalValue* value = module.getNamedValue(name.getKey());
      if (value != nullptr && !value->isDeclaration()) value->setLinkage(llvm::GlobalValue::InternalLinkage);
    }
  };
  if (llvm::Linker::linkModules(*module_, std::move(*library), llvm::Linker::LinkOnlyNeeded, internalise)) {
    ir::internal_error("cannot link a library: " + errors_);
  }
}

void Module::optimise(std::string_view pipeline) {
  if (llvm::raw_string_ostream stream(errors_); llvm::verifyModule(*module_, &stream)) {
    ir::internal_error("invalid LLVM IR: " + errors_);
  }
  llvm::LoopAnalysisManager loops;
  llvm::FunctionAnalysisManager functions;
  llvm::CGSCCAnalysisManager components;
  llvm::ModuleAnalysisManager modules;
  llvm::PassBuilder builder(machine_.get());
  builder.registerModuleAnalyses(modules);
  builder.registerCGSCCAnalyses(components);
  builder.registerFunctionAnalyses(functions);
  builder.registerLoopAnalyses(loops);
  builder.crossRegisterProxies(loops, functions, components, modules);
  llvm::ModulePassManager passes;
  if (llvm::Error error = builder.parsePassPipeline(passes, pipeline))
    ir::internal_error(llvm::toString(std::move(error)));
  passes.run(*module_, modules);
}

std::string Module::text() const {
  std::string text;
  llvm::raw_string_ostream stream(text);
  module_->print(stream, nullptr);
  return text;
}

std::string Module::emit() {
  llvm::SmallString<0> code;
  llvm::raw_svector_ostream stream(code);
  llvm::legacy::PassManager passes;
  const bool is_ptx = module_->getTargetTriple().isNVPTX();
  constexpr unsigned many_instructions = 10'000;
  gate_ = std::make_unique<LeftToTheAssembler>(module_->getInstructionCount() > many_instructions);
  if (is_ptx) context_->setOptPassGate(*gate_);
  const auto kind = is_ptx ? llvm::CodeGenFileType::AssemblyFile : llvm::CodeGenFileType::ObjectFile;
  if (machine_->addPassesToEmitFile(passes, stream, nullptr, kind)) ir::internal_error("LLVM cannot emit this target");
  passes.run(*module_);
  if (!errors_.empty()) ir::internal_error(errors_);
  return std::string(code);
}

std::string symbol_for(std::string_view kernel_name) {
  constexpr std::size_t longest = 120;
  std::string symbol = "tl_";
  for (const char c : kernel_name.substr(0, longest)) {
    if (llvm::isAlnum(c)) {
      symbol += c;
    } else if (symbol.back() != '_') {
      symbol += '_';
    }
  }
  return symbol;
}

}  // namespace tilery::codegen
