#include <algorithm>
#include <charconv>

#include "tests/simulator/fault.hpp"
#include "tests/simulator/instructions/table.hpp"
#include "tests/simulator/machine/special_registers.hpp"
#include "tests/simulator/ptx/declarations.hpp"

namespace tilery::simulator {
namespace {

class KernelParser {
 public:
  KernelParser(Tokens& tokens, const Declarations& declarations) : tokens_(tokens), declarations_(declarations) {}

  Kernel parse(const Function& entry) && {
    kernel_.static_shared_bytes = declarations_.static_shared_bytes;
    Scope& outermost = scopes_.emplace_back();
    for (const Variable& parameter : entry.parameters) {
      const std::size_t offset = parameter.place(kernel_.parameter_bytes);
      kernel_.parameters.push_back({offset, parameter.bytes});
      outermost.names[parameter.name] = constant(offset);
    }
    tokens_.seek(entry.body);
    parse_directives();
    parse_function_body();
    emit("exit", {});
    return std::move(kernel_);
  }

 private:
  struct Scope {
    std::unordered_map<std::string_view, Register> names;
    /// `%r<5>`: registers get their numbers on first use, which keeps neighbours in the code close in memory.
    std::unordered_map<std::string_view, Word> families;
    std::unordered_map<std::string_view, int> labels;
    /// Branches, by position, whose label may lie here or further out.
    std::vector<std::pair<int, std::string_view>> branches;
  };

  /// The label that `ret` branches to. No PTX label can have this name.
  static constexpr std::string_view function_end = "the function's end";
  static constexpr std::size_t deepest_nesting = 64;

  [[nodiscard]] int here() const { return static_cast<int>(kernel_.code.size()); }

  void parse_directives() {
    while (tokens_.peek() != "{") {
      const std::string_view word = tokens_.take();
      if (word == ".explicitcluster") continue;
      std::array<int, 3> values{1, 1, 1};
      for (int& value : values) {
        value = static_cast<int>(tokens_.take_number());
        if (!tokens_.accept(",")) break;
      }
      if (word == ".reqntid") {
        kernel_.required_threads = values;
      } else if (word == ".maxntid") {
        kernel_.most_threads = values[0] * values[1] * values[2];
      } else if (word == ".minnctapersm") {
        kernel_.least_blocks = values[0];
      } else if (word == ".maxnreg") {
        kernel_.most_registers = values[0];
      } else if (word == ".reqnctapercluster" && values[1] * values[2] == 1) {
        kernel_.cluster = values[0];
      } else {
        fail("unsupported directive `{}`", word);
      }
    }
  }

  /// The innermost scope holds the function's parameters, and is closed here.
  void parse_function_body() {
    tokens_.expect("{");
    parse_scope();
    for (const auto& [position, label] : scopes_.back().branches) {
      if (label != function_end) fail("unknown label `{}`", label);
      kernel_.code[position].target = here();
    }
    scopes_.pop_back();
  }

  void parse_scope() {
    if (scopes_.size() > deepest_nesting) fail("scopes or calls nest too deeply; recursion is not supported");
    const std::size_t outer_local_bytes = local_bytes_;
    scopes_.emplace_back();
    while (!tokens_.accept("}")) parse_statement();
    const Scope scope = std::move(scopes_.back());
    scopes_.pop_back();
    for (const auto& [position, label] : scope.branches) {
      if (const auto found = scope.labels.find(label); found != scope.labels.end()) {
        kernel_.code[position].target = found->second;
      } else {
        scopes_.back().branches.emplace_back(position, label);
      }
    }
    local_bytes_ = outer_local_bytes;
  }

  void parse_statement() {
    const std::string_view word = tokens_.take();
    if (word == "{") {
      parse_scope();
    } else if (tokens_.accept(":")) {
      scopes_.back().labels[word] = here();
    } else if (word == ".loc") {
      origin_ = 0;
      for (int field = 0; field < 3; ++field) origin_ = origin_ << 20 ^ tokens_.take_number();
      tokens_.skip_line();
    } else if (word == ".pragma") {
      tokens_.skip_line();
    } else if (word == ".reg" || word.starts_with(".reg.")) {
      parse_registers();
    } else if (word == ".local" || word == ".param" || word == ".shared") {
      parse_variable(word);
    } else if (word == "call" || word == "call.uni") {
      parse_call();
    } else if (word == "@") {
      const bool negated = tokens_.accept("!");
      const Register guard = look_up(tokens_.take());
      parse_instruction(tokens_.take());
      kernel_.code.back().guard = guard;
      kernel_.code.back().guard_negated = negated;
    } else if (word != ";") {
      parse_instruction(word);
    }
  }

  void parse_registers() {
    while (tokens_.peek().starts_with('.')) tokens_.take();
    do {
      const std::string_view name = tokens_.take();
      if (tokens_.accept("<")) {
        scopes_.back().families[name] = tokens_.take_number();
        tokens_.expect(">");
      } else {
        scopes_.back().names[name] = kernel_.registers++;
      }
    } while (tokens_.accept(","));
    tokens_.expect(";");
  }

  void parse_variable(std::string_view space) {
    const Variable variable = Variable::parse(tokens_);
    tokens_.expect(";");
    const Word address = space == ".shared" ? shared_base + variable.place(kernel_.static_shared_bytes)
                                            : variable.place(local_bytes_) | (space == ".param" ? call_parameter : 0);
    kernel_.local_bytes = std::max(kernel_.local_bytes, local_bytes_);
    scopes_.back().names[variable.name] = constant(address);
  }

  /// Inlines the callee, whose parameters become other names for the arguments.
  void parse_call() {
    std::vector<Operand> arguments;
    const auto parse_list = [&] {
      if (!tokens_.accept("(")) return;
      for (; !tokens_.accept(")"); tokens_.accept(",")) arguments.push_back(parse_operand());
    };
    parse_list();
    tokens_.accept(",");
    const std::string_view name = tokens_.take();
    tokens_.accept(",");
    parse_list();
    tokens_.expect(";");
    if (name == "vprintf" || name == "cudaGraphSetConditional") return emit(name, std::move(arguments));

    const auto found = declarations_.functions.find(name);
    if (found == declarations_.functions.end()) fail("call to `{}`, which has no body", name);
    const Function& callee = found->second;
    if (callee.parameters.size() != arguments.size()) fail("wrong number of arguments to `{}`", name);
    Scope& scope = scopes_.emplace_back();
    for (std::size_t i = 0; i < arguments.size(); ++i)
      scope.names[callee.parameters[i].name] = arguments[i].registers[0];
    const std::size_t after_call = tokens_.position();
    tokens_.seek(callee.body);
    parse_function_body();
    tokens_.seek(after_call);
  }

  void parse_instruction(std::string_view opcode) {
    std::vector<Operand> operands;
    if (opcode == "bra" || opcode == "bra.uni" || opcode == "ret") {
      scopes_.back().branches.emplace_back(here(), opcode == "ret" ? function_end : tokens_.take());
    } else if (tokens_.peek() != ";") {
      do {
        operands.push_back(parse_operand());
      } while (tokens_.accept(","));
    }
    tokens_.expect(";");
    emit(opcode, std::move(operands));
  }

  void emit(std::string_view opcode, std::vector<Operand> operands) {
    Instruction& instruction = kernel_.code.emplace_back();
    for (std::size_t i = 0; i < std::min(operands.size(), instruction.first.size()); ++i) {
      instruction.first[i] = operands[i].registers[0];
    }
    instruction.operands = std::move(operands);
    instruction.opcode = opcode;
    instruction.line = tokens_.line();
    instruction.origin = origin_;
    decode(kernel_, instruction);
  }

  Operand parse_operand() {
    Operand operand;
    operand.negated = tokens_.accept("!");
    operand.is_address = tokens_.accept("[");
    parse_values(operand);
    if (tokens_.accept("|")) parse_values(operand);
    if (!operand.is_address) return operand;
    if (tokens_.accept("+") || tokens_.peek() == "-") operand.offset = static_cast<std::int64_t>(tokens_.take_number());
    if (tokens_.accept(",")) parse_values(operand);
    tokens_.expect("]");
    return operand;
  }

  void parse_values(Operand& operand) {
    const bool is_list = tokens_.accept("{");
    do {
      operand.registers.push_back(tokens_.at_number() ? constant(tokens_.take_number()) : look_up(tokens_.take()));
    } while (is_list && tokens_.accept(","));
    if (is_list) tokens_.expect("}");
  }

  Register look_up(std::string_view name) {
    if (name == "_") return sink;
    const std::string_view family = name.substr(0, name.find_last_not_of("0123456789") + 1);
    Word number = ~Word{0};
    std::from_chars(name.data() + family.size(), name.data() + name.size(), number);
    // NOLINTNEXTLINE(modernize-loop-convert): clang 14 cannot compile libstdc++'s views.
    for (auto scope = scopes_.rbegin(); scope != scopes_.rend(); ++scope) {
      if (const auto found = scope->names.find(name); found != scope->names.end()) return found->second;
      if (const auto found = scope->families.find(family); found != scope->families.end() && number < found->second) {
        return scope->names[name] = kernel_.registers++;
      }
    }
    if (const auto found = declarations_.addresses.find(name); found != declarations_.addresses.end()) {
      return constant(found->second);
    }
    const bool is_dynamic = std::ranges::count(declarations_.dynamic_shared, name) != 0;
    const std::string_view special = is_dynamic ? dynamic_shared_address : name;
    if (!is_special_register(special)) fail("unknown name `{}`", name);
    kernel_.specials.emplace_back(kernel_.registers, special);
    return scopes_.front().names[name] = kernel_.registers++;
  }

  Register constant(Word value) {
    const auto [entry, is_new] = constants_.try_emplace(value, kernel_.registers);
    if (is_new) kernel_.constants.emplace_back(kernel_.registers++, value);
    return entry->second;
  }

  Tokens& tokens_;
  const Declarations& declarations_;
  Kernel kernel_;
  std::vector<Scope> scopes_;
  std::unordered_map<Word, Register> constants_;
  std::size_t local_bytes_ = 0;
  Word origin_ = 0;
};

}  // namespace

Kernel parse_kernel(Tokens& tokens, const Declarations& declarations, const Function& entry) {
  return KernelParser(tokens, declarations).parse(entry);
}

}  // namespace tilery::simulator
