#include "codegen/gpu/emit/thread_code.hpp"

#include <fmt/format.h>
#include <llvm/IR/DIBuilder.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InlineAsm.h>
#include <llvm/IR/Module.h>

#include <algorithm>

namespace tilery::codegen::gpu {
namespace {

constexpr unsigned shared_space = 3;

char constraint_of(Reg x) {
  if (x.is_float()) return x.bits() == 32 ? 'f' : 'd';
  return x.bits() == 1 ? 'b' : x.bits() == 16 ? 'h' : x.bits() == 32 ? 'r' : 'l';
}

std::string operand_list(std::size_t first, std::size_t count) {
  std::string text;
  for (std::size_t i = 0; i < count; ++i) text += fmt::format("{}${}", i > 0 ? ", " : "", first + i);
  return count == 1 ? text : "{" + text + "}";
}

// A string in PTX has no escapes, and holds only printable ASCII.
std::string as_ptx_string(std::string path) {
  std::ranges::replace_if(path, [](unsigned char c) { return c < ' ' || c > '~' || c == '"' || c == '\\'; }, '?');
  return path;
}

}  // namespace

struct ThreadCode::State {
  explicit State(Module& owner) : module(owner.llvm()), builder(owner.context()), debug(module) {}

  llvm::BasicBlock* block(const char* name) const {
    return llvm::BasicBlock::Create(module.getContext(), name, function);
  }

  llvm::Value* allocate(llvm::Type* type, llvm::Value* initial) const {
    llvm::IRBuilder<> top(&function->getEntryBlock(), function->getEntryBlock().begin());
    llvm::Value* place = top.CreateAlloca(type);
    if (initial != nullptr) top.CreateStore(initial, place);
    return place;
  }

  Regs phis_like(const Regs& values) {
    Regs phis;
    for (const Reg x : values) phis.push_back({x.code, builder.CreatePHI(x.value->getType(), 2)});
    return phis;
  }

  static void join(const Regs& phis, const Regs& values, llvm::BasicBlock* from) {
    for (std::size_t i = 0; i < phis.size(); ++i)
      llvm::cast<llvm::PHINode>(phis[i].value)->addIncoming(values[i].value, from);
  }

  llvm::Module& module;
  llvm::IRBuilder<> builder;
  llvm::DIBuilder debug;
  llvm::Function* function = nullptr;
  std::vector<llvm::DIScope*> scopes;
  bool calls_library = false;
  /// For each open `breakable`: the unfinished blocks that leave it, with their results.
  std::vector<std::vector<std::pair<llvm::BasicBlock*, Regs>>> breaks;
};

ThreadCode::ThreadCode(Module& module, const Prototype& prototype) : state_(std::make_unique<State>(module)) {
  State& s = *state_;
  llvm::LLVMContext& context = module.context();
  const std::vector<llvm::Type*> parameters(1 + prototype.tensor_maps, s.builder.getPtrTy());
  s.function = llvm::Function::Create(llvm::FunctionType::get(s.builder.getVoidTy(), parameters, false),
                                      llvm::GlobalValue::ExternalLinkage, prototype.symbol, s.module);
  s.function->setCallingConv(llvm::CallingConv::PTX_Kernel);
  s.function->setConvergent();
  for (llvm::Argument& parameter : s.function->args()) {
    const bool is_map = parameter.getArgNo() > 0;
    parameter.addAttr(llvm::Attribute::getWithByValType(
        context, llvm::ArrayType::get(s.builder.getInt8Ty(), is_map ? 128 : prototype.argument_bytes)));
    parameter.addAttr(llvm::Attribute::getWithAlignment(context, llvm::Align(is_map ? 64 : 8)));
    if (is_map) parameter.addAttr(llvm::Attribute::get(context, "nvvm.grid_constant"));
  }
  s.function->addFnAttr("nvvm.reqntid", std::to_string(prototype.threads));
  if (prototype.cluster > 1) s.function->addFnAttr("nvvm.cluster_dim", fmt::format("{},1,1", prototype.cluster));
  if (prototype.registers > 0) s.function->addFnAttr("nvvm.maxnreg", std::to_string(prototype.registers));
  s.builder.SetInsertPoint(s.block("entry"));

  if (prototype.files.empty()) return;
  s.module.addModuleFlag(llvm::Module::Warning, "Debug Info Version", llvm::DEBUG_METADATA_VERSION);
  llvm::DIFile* first = s.debug.createFile(as_ptx_string(prototype.files[0]), "");
  s.debug.createCompileUnit(llvm::DISourceLanguageName(llvm::dwarf::DW_LANG_C), first, "Tilery", true, "", 0, "",
                            llvm::DICompileUnit::DebugDirectivesOnly);
  llvm::DISubprogram* kernel =
      s.debug.createFunction(first, prototype.symbol, "", first, 0, s.debug.createSubroutineType({}), 0,
                             llvm::DINode::FlagZero, llvm::DISubprogram::SPFlagDefinition);
  s.function->setSubprogram(kernel);
  for (const std::string& file : prototype.files)
    s.scopes.push_back(s.debug.createLexicalBlockFile(kernel, s.debug.createFile(as_ptx_string(file), "")));
  locate(0, 0);
}

ThreadCode::~ThreadCode() = default;

void ThreadCode::finish() {
  state_->builder.CreateRetVoid();
  state_->debug.finalize();
}

void ThreadCode::locate(int file, int line) {
  if (file < 0) return;
  state_->builder.SetCurrentDebugLocation(
      llvm::DILocation::get(state_->module.getContext(), line, 0, state_->scopes[file]));
}

llvm::IRBuilderBase& ThreadCode::builder() const { return state_->builder; }

Reg ThreadCode::integer(int bits, std::int64_t value) {
  return {this, builder().getInt(llvm::APInt(64, value).trunc(bits))};
}
Reg ThreadCode::f32(float value) { return {this, llvm::ConstantFP::get(builder().getFloatTy(), value)}; }

Reg ThreadCode::special(std::string_view name, std::int64_t bound) {
  const auto id = llvm::Intrinsic::lookupIntrinsicID(fmt::format("llvm.nvvm.read.ptx.sreg.{}", name));
  llvm::CallInst* read = builder().CreateIntrinsic(id, {});
  read->addRangeRetAttr({llvm::APInt(32, 0), llvm::APInt(32, bound)});
  return {this, read};
}

Reg ThreadCode::argument(std::size_t offset, int bits) {
  llvm::Value* place = builder().CreateConstInBoundsGEP1_64(builder().getInt8Ty(), state_->function->getArg(0), offset);
  return {this, builder().CreateLoad(builder().getIntNTy(bits), place)};
}

Reg ThreadCode::tensor_map(int index) {
  return {this, builder().CreatePtrToInt(state_->function->getArg(1 + index), builder().getInt64Ty())};
}

Reg ThreadCode::shared_base() {
  llvm::Type* bytes = llvm::ArrayType::get(builder().getInt8Ty(), 0);
  llvm::Constant* memory = state_->module.getOrInsertGlobal("shared_memory", bytes, [&] {
    auto* made = new llvm::GlobalVariable(state_->module, bytes, false, llvm::GlobalValue::ExternalLinkage, nullptr,
                                          "shared_memory", nullptr, llvm::GlobalValue::NotThreadLocal, shared_space);
    made->setAlignment(llvm::Align(1024));
    return made;
  });
  // As an instruction rather than a constant, so that sums on it are not folded into expressions that PTX lacks.
  return {this, builder().Insert(new llvm::PtrToIntInst(memory, builder().getInt32Ty()))};
}

Regs ThreadCode::load_shared(Reg address, int bits, int count) {
  llvm::IRBuilderBase& b = builder();
  llvm::Type* word = b.getIntNTy(bits);
  llvm::Value* loaded =
      b.CreateAlignedLoad(count == 1 ? word : llvm::FixedVectorType::get(word, count),
                          b.CreateIntToPtr(address.value, b.getPtrTy(shared_space)), llvm::Align(bits * count / 8));
  Regs words;
  for (int i = 0; i < count; ++i) words.push_back({this, count == 1 ? loaded : b.CreateExtractElement(loaded, i)});
  return words;
}

Regs ThreadCode::ptx(const Ptx& form, std::string_view text, const std::vector<Ptx::Argument>& arguments) {
  if (form.guard && form.guard->known() == 0) return form.results;
  const bool guarded = form.guard && !form.guard->known();
  std::vector<llvm::Type*> result_types;
  std::vector<llvm::Value*> inputs;
  std::string constraints;
  for (const Reg x : form.results) {
    result_types.push_back(x.value->getType());
    constraints += {'=', constraint_of(x), ','};
  }
  // What a guard skips keeps its old value.
  for (std::size_t i = 0; (form.tied || guarded) && i < form.results.size(); ++i) {
    inputs.push_back(form.results[i].value);
    constraints += fmt::format("{},", i);
  }
  const auto pass = [&](std::span<const Reg> regs) {
    const std::size_t first = result_types.size() + inputs.size();
    for (const Reg x : regs) {
      inputs.push_back(x.value);
      constraints += {constraint_of(x), ','};
    }
    return operand_list(first, regs.size());
  };

  std::string line = guarded ? "@" + pass({&*form.guard, 1}) + " " : "";
  auto next = arguments.begin();
  for (const char c : text) {
    if (c != '?') {
      line += c == '#' ? operand_list(0, result_types.size()) : std::string(1, c);
      continue;
    }
    if (const auto* one = std::get_if<Reg>(&*next)) line += pass({one, 1});
    if (const auto* several = std::get_if<Regs>(&*next)) line += pass(*several);
    if (const auto* word = std::get_if<std::string>(&*next)) line += *word;
    if (const auto* number = std::get_if<std::int64_t>(&*next)) line += std::to_string(*number);
    ++next;
  }
  constraints += form.pure ? "" : "~{memory},";
  constraints.pop_back();

  llvm::IRBuilderBase& b = builder();
  llvm::Type* result = result_types.size() == 1 ? result_types[0] : llvm::StructType::get(b.getContext(), result_types);
  std::vector<llvm::Type*> input_types;
  input_types.reserve(inputs.size());
  for (const llvm::Value* input : inputs) input_types.push_back(input->getType());
  auto* type = llvm::FunctionType::get(result_types.empty() ? b.getVoidTy() : result, input_types, false);
  llvm::CallInst* call = b.CreateCall(llvm::InlineAsm::get(type, line, constraints, !form.pure), inputs);
  call->setDoesNotThrow();
  if (form.pure) {
    call->setDoesNotAccessMemory();
    call->addFnAttr(llvm::Attribute::WillReturn);
  }
  if (!form.pure || form.stays) call->setConvergent();
  Regs results;
  for (unsigned i = 0; i < result_types.size(); ++i)
    results.push_back({this, result_types.size() == 1 ? call : b.CreateExtractValue(call, i)});
  return results;
}

Reg ThreadCode::call(const std::string& name, const Regs& arguments) {
  state_->calls_library = true;
  llvm::Type* type = arguments[0].value->getType();
  std::vector<llvm::Value*> values;
  for (const Reg x : arguments) values.push_back(x.value);
  auto* signature = llvm::FunctionType::get(type, std::vector(values.size(), type), false);
  llvm::CallInst* made = builder().CreateCall(state_->module.getOrInsertFunction(name, signature), values);
  // Equal calls, as on a broadcast tile, are merged before they are inlined.
  made->setDoesNotAccessMemory();
  made->setDoesNotThrow();
  made->addFnAttr(llvm::Attribute::WillReturn);
  return {this, made};
}

bool ThreadCode::calls_library() const { return state_->calls_library; }

void ThreadCode::print(const std::string& format, const Regs& values) {
  llvm::IRBuilderBase& b = builder();
  llvm::Value* list = state_->allocate(llvm::ArrayType::get(b.getInt64Ty(), values.size() + 1), nullptr);
  for (unsigned i = 0; i < values.size(); ++i)
    b.CreateStore(values[i].value, b.CreateConstGEP1_32(b.getInt64Ty(), list, i));
  const llvm::FunctionCallee vprintf =
      state_->module.getOrInsertFunction("vprintf", b.getInt32Ty(), b.getPtrTy(), b.getPtrTy());
  b.CreateCall(vprintf, {b.CreateGlobalString(format, "format"), list});
}

Regs ThreadCode::branch(Reg condition, const std::function<Regs()>& yes, const std::function<Regs()>& no) {
  if (const auto known = condition.known()) return *known != 0 ? yes() : no();
  State& s = *state_;
  const std::array sides = {s.block("then"), s.block("else")};
  llvm::BasicBlock* after = s.block("merge");
  s.builder.CreateCondBr(condition.value, sides[0], sides[1]);
  const auto run = [&](llvm::BasicBlock* side, const std::function<Regs()>& body) {
    s.builder.SetInsertPoint(side);
    Regs results = body();
    return std::pair{std::move(results), s.builder.CreateBr(after)->getParent()};
  };
  const auto [first, first_end] = run(sides[0], yes);
  const auto [second, second_end] = run(sides[1], no);
  s.builder.SetInsertPoint(after);
  Regs merged = s.phis_like(first);
  State::join(merged, first, first_end);
  State::join(merged, second, second_end);
  return merged;
}

void ThreadCode::when(Reg condition, const std::function<void()>& body) {
  const auto run = [&] {
    body();
    return Regs{};
  };
  branch(condition, run, [] { return Regs{}; });
}

Regs ThreadCode::loop(const Regs& initial, const std::function<Reg(const Regs&)>& test,
                      const std::function<Regs(const Regs&)>& body, bool may_unroll) {
  State& s = *state_;
  llvm::BasicBlock* top = s.block("loop");
  llvm::BasicBlock* inside = s.block("body");
  llvm::BasicBlock* after = s.block("done");
  llvm::BasicBlock* before = s.builder.CreateBr(top)->getParent();
  s.builder.SetInsertPoint(top);
  Regs state = s.phis_like(initial);
  s.builder.CreateCondBr(test(state).value, inside, after);
  s.builder.SetInsertPoint(inside);
  const Regs next = body(state);
  llvm::Instruction* back = s.builder.CreateBr(top);
  // Only now, or `Reg::zero_bits` in the body would take the first trip's values for those of all.
  State::join(state, initial, before);
  State::join(state, next, back->getParent());
  if (!may_unroll) {
    llvm::LLVMContext& context = s.module.getContext();
    llvm::MDNode* properties = llvm::MDNode::getDistinct(
        context, {nullptr, llvm::MDNode::get(context, llvm::MDString::get(context, "llvm.loop.unroll.disable"))});
    properties->replaceOperandWith(0, properties);
    back->setMetadata(llvm::LLVMContext::MD_loop, properties);
  }
  s.builder.SetInsertPoint(after);
  return state;
}

Regs ThreadCode::breakable(const std::function<Regs()>& body) {
  State& s = *state_;
  s.breaks.emplace_back();
  const Regs results = body();
  llvm::BasicBlock* after = s.block("broken");
  llvm::BasicBlock* end = s.builder.CreateBr(after)->getParent();
  s.builder.SetInsertPoint(after);
  Regs merged = s.phis_like(results);
  State::join(merged, results, end);
  for (const auto& [leaving, given] : s.breaks.back()) {
    llvm::IRBuilder<>(leaving).CreateBr(after);
    State::join(merged, given, leaving);
  }
  s.breaks.pop_back();
  return merged;
}

void ThreadCode::break_if(Reg condition, const Regs& results) {
  State& s = *state_;
  llvm::BasicBlock* leaving = s.block("break");
  llvm::BasicBlock* rest = s.block("rest");
  s.builder.CreateCondBr(condition.value, leaving, rest);
  s.breaks.back().emplace_back(leaving, results);
  s.builder.SetInsertPoint(rest);
}

void ThreadCode::exit_if(Reg condition) {
  when(condition, [&] {
    state_->builder.CreateRetVoid();
    state_->builder.SetInsertPoint(state_->block("unreachable"));
  });
}

Reg ThreadCode::variable() { return {this, state_->allocate(builder().getInt32Ty(), builder().getInt32(0))}; }
Reg ThreadCode::read(Reg variable) { return {this, builder().CreateLoad(builder().getInt32Ty(), variable.value)}; }
void ThreadCode::write(Reg variable, Reg value) { builder().CreateStore(value.value, variable.value); }

}  // namespace tilery::codegen::gpu
