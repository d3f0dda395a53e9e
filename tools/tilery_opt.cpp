// Runs the compiler, or some of its passes, on IR text.

#include <algorithm>
#include <iostream>
#include <iterator>
#include <map>
#include <optional>
#include <span>
#include <sstream>

#include "ir/passes.hpp"
#include "ir/text.hpp"
#include "ir/verify.hpp"
#include "jit/code.hpp"
#include "runtime/files.hpp"
#include "runtime/support.hpp"

namespace tilery {
namespace {

using runtime::fail;

constexpr std::string_view usage = R"(usage: tilery-opt [OPTION...] [FILE]

Reads tile IR from FILE or from standard input, and prints what the options ask for.

  --passes A,B,...  Run these passes first: {}
  --emit WHAT       ir (the default), or else compile and print llvm, ptx or remarks
  --after PASS      Compile, and print the IR after each run of PASS, or after all if it is "all"
  --target NAME     What to compile for: cpu, or a GPU such as sm_80 (the default is sm_90a)
)";

struct Options {
  std::string passes;
  std::string emit = "ir";
  std::string after;
  std::string target = "sm_90a";
  std::string file;
  bool help = false;
};

std::string pass_names() {
  std::string names;
  for (const ir::Pass& pass : ir::named_passes()) names.append(names.empty() ? "" : ", ").append(pass.name);
  return names;
}

Options read_options(std::span<char*> arguments) {
  Options options;
  const std::map<std::string, std::string*> settings = {{"--passes", &options.passes},
                                                        {"--emit", &options.emit},
                                                        {"--after", &options.after},
                                                        {"--target", &options.target}};
  for (std::size_t i = 1; i < arguments.size(); ++i) {
    const std::string argument = arguments[i];
    const std::size_t equals = argument.find('=');
    if (const auto setting = settings.find(argument.substr(0, equals)); setting != settings.end()) {
      if (equals == std::string::npos && ++i == arguments.size()) fail("{} needs a value; see --help", argument);
      *setting->second = equals == std::string::npos ? arguments[i] : argument.substr(equals + 1);
    } else if (argument == "--help" || argument == "-h") {
      options.help = true;
    } else if ((argument.starts_with('-') && argument != "-") || !options.file.empty()) {
      fail("unexpected argument {}; see --help", argument);
    } else {
      options.file = argument;
    }
  }
  return options;
}

ir::Function read_function(const std::string& file) {
  const bool is_piped = file.empty() || file == "-";
  const std::string text =
      is_piped ? std::string(std::istreambuf_iterator<char>(std::cin), {}) : runtime::read_file(file);
  try {
    return ir::parse(text);
  } catch (const Error& error) {
    fail("{}:{}", is_piped ? "<stdin>" : file, error.what());
  }
}

void run_passes(ir::Function& function, const std::string& names) {
  std::istringstream list(names);
  for (std::string name; std::getline(list, name, ',');) {
    const auto pass = std::ranges::find(ir::named_passes(), name, &ir::Pass::name);
    if (pass == ir::named_passes().end()) fail("there is no pass \"{}\"; the passes are {}", name, pass_names());
    pass->run(function);
    ir::verify(function, name);
  }
}

std::string text_after(const ir::Function& function, const jit::GpuTarget& target, const std::string& wanted) {
  std::string result;
  std::string seen;
  const auto after_pass = [&](std::string_view pass, const std::string& text) {
    seen.append(" ").append(pass);
    if (wanted == "all" || wanted == pass) result += fmt::format("// after {}\n{}", pass, text);
  };
  jit::run_compiler(function, target, {.after_pass = after_pass});
  if (result.empty()) fail("no pass \"{}\" ran; these did:{}", wanted, seen);
  return result;
}

std::string output_for(const Options& options) {
  if (options.help) return fmt::format(usage, pass_names());
  const jit::GpuTarget target =
      options.target == "cpu" ? jit::GpuTarget() : jit::GpuTarget(codegen::gpu::Target::named(options.target));
  ir::Function function = read_function(options.file);
  run_passes(function, options.passes);

  if (!options.after.empty()) return text_after(function, target, options.after);
  if (options.emit == "ir") return ir::print(function);
  if (options.emit == "llvm") return jit::llvm_ir_of(function, target);
  if (options.emit == "remarks") return jit::as_lines(jit::run_compiler(function, target, {}).remarks);
  if (options.emit == "ptx" && target) return jit::run_compiler(function, target, {}).code;
  fail("cannot emit \"{}\" for {}; the choices are ir, llvm, remarks and, for a GPU, ptx", options.emit,
       options.target);
}

}  // namespace
}  // namespace tilery

int main(int argc, char** argv) {
  try {
    std::cout << tilery::output_for(tilery::read_options({argv, static_cast<std::size_t>(argc)}));
    return std::cout.flush() ? 0 : 1;
  } catch (const tilery::Error& error) {
    std::cerr << "tilery-opt: " << error.what() << '\n';
    return 1;
  }
}
