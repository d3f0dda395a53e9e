#include "jit/inspect/toolkit.hpp"

#include <dlfcn.h>
#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdlib>
#include <filesystem>
#include <optional>
#include <sstream>
#include <vector>

#include "runtime/cuda/spills.hpp"
#include "support/files.hpp"
#include "support/support.hpp"

namespace tilery::jit {
namespace {

using runtime::cuda::ThreadResources;

namespace fs = std::filesystem;

#ifdef __aarch64__
constexpr const char* conda_target = "/targets/sbsa-linux";
#else
constexpr const char* conda_target = "/targets/x86_64-linux";
#endif

/// In order of name, and none if `folder` cannot be read.
std::vector<fs::path> entries_of(const fs::path& folder) {
  std::error_code ignored;
  std::vector<fs::path> entries(fs::directory_iterator(folder, ignored), {});
  std::ranges::sort(entries);
  return entries;
}

std::vector<fs::path> site_packages() {
  // In a wheel, this library is in site-packages/tilery/lib.
  Dl_info self{};
  dladdr(reinterpret_cast<void*>(&site_packages), &self);
  std::vector<fs::path> folders = {fs::path(self.dli_fname).parent_path() / "../.."};
  for (const char* variable : {"VIRTUAL_ENV", "CONDA_PREFIX"}) {
    const auto prefix = environment(variable);
    if (!prefix) continue;
    for (const fs::path& each : entries_of(*prefix + "/lib")) {
      if (each.filename().string().starts_with("python3")) folders.push_back(each / "site-packages");
    }
  }
  return folders;
}

std::optional<std::string> find_program(const std::string& name) {
  std::vector<std::string> folders;
  std::istringstream list(environment("PATH").value_or(""));
  for (std::string folder; std::getline(list, folder, ':');) folders.push_back(folder);
  for (const std::string& root : toolkit_roots()) folders.push_back(root + "/bin");
  for (const std::string& folder : folders) {
    std::string path = fmt::format("{}/{}", folder, name);
    if (!folder.empty() && access(path.c_str(), X_OK) == 0) return path;
  }
  return std::nullopt;
}

/// The number that stands before `unit`, or zero.
int number_before(std::string_view report, std::string_view unit) {
  const std::size_t end = report.find(unit);
  if (end == std::string_view::npos || end == 0) return 0;
  const std::size_t begin = report.rfind(' ', end - 1) + 1;
  return static_cast<int>(parse_count(report.substr(begin, end - begin)).value_or(0));
}

/// A private folder that holds one kernel while programs work on it.
class Workbench {
 public:
  Workbench() : folder_(environment("TMPDIR").value_or("/tmp") + "/tilery-XXXXXX") {
    if (mkdtemp(folder_.data()) == nullptr) fail("cannot create {}: {}", folder_, last_error());
  }
  Workbench(const Workbench&) = delete;
  Workbench& operator=(const Workbench&) = delete;
  ~Workbench() {
    for (const std::string& file : {source(), cubin(), output()}) unlink(file.c_str());
    rmdir(folder_.c_str());
  }

  [[nodiscard]] std::string cubin() const { return folder_ + "/kernel.cubin"; }

  /// Makes the same code as loading the kernel would.
  [[nodiscard]] ThreadResources assemble(const std::string& ptxas, const std::string& ptx,
                                         const std::string& target) const {
    const auto once = [&](const std::string& text) {
      write_file(source(), text);
      const std::string report = run({ptxas, "--verbose", "--gpu-name", target, "--output-file", cubin(), source()});
      return ThreadResources{number_before(report, " registers"), number_before(report, " bytes stack frame")};
    };
    const ThreadResources given = once(ptx);
    const auto roomier = runtime::cuda::with_all_registers(ptx, given);
    return roomier ? once(*roomier) : given;
  }

  /// Returns all that the program writes. No shell is involved.
  [[nodiscard]] std::string run(std::vector<std::string> command) const {
    std::vector<char*> arguments(command.size() + 1);
    for (std::size_t i = 0; i < command.size(); ++i) arguments[i] = command[i].data();
    const std::string log = output();
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, log.c_str(), O_WRONLY | O_CREAT | O_TRUNC, 0600);
    posix_spawn_file_actions_adddup2(&actions, STDOUT_FILENO, STDERR_FILENO);
    pid_t child = 0;
    const int result = posix_spawn(&child, arguments[0], &actions, nullptr, arguments.data(), environ);
    posix_spawn_file_actions_destroy(&actions);
    errno = result;
    if (result != 0) fail("cannot run {}: {}", command[0], last_error());

    int status = 0;
    while (waitpid(child, &status, 0) < 0 && errno == EINTR) {
    }
    std::string text = read_file(log);
    if (status != 0) fail("{} failed:\n{}", command[0], text);
    return text;
  }

 private:
  [[nodiscard]] std::string source() const { return folder_ + "/kernel.ptx"; }
  [[nodiscard]] std::string output() const { return folder_ + "/output.txt"; }

  std::string folder_;
};

}  // namespace

std::vector<std::string> toolkit_roots() {
  std::vector<std::string> roots;
  for (const char* variable : {"CUDA_HOME", "CUDA_PATH"}) {
    if (const auto home = environment(variable)) roots.push_back(*home);
  }
  roots.emplace_back("/usr/local/cuda");
  if (const auto conda = environment("CONDA_PREFIX")) roots.insert(roots.end(), {*conda, *conda + conda_target});
  // CUDA 13 has one folder there, and CUDA 12 one for each component.
  for (const fs::path& packages : site_packages()) {
    for (const fs::path& package : entries_of(packages / "nvidia")) roots.push_back(package);
  }
  return roots;
}

std::vector<std::string> header_folders(const std::string& library_folder) {
  const std::string own = library_folder + "/..";
  std::vector<std::string> roots = toolkit_roots();
  roots.insert(roots.begin(), {own, own + "/../cuda_runtime", own + conda_target});
  const auto exists = [](const std::string& path) { return access(path.c_str(), R_OK) == 0; };
  const auto root =
      std::ranges::find_if(roots, [&](const auto& each) { return exists(each + "/include/cuda_fp16.h"); });
  if (root == roots.end()) return {};

  std::vector<std::string> folders;
  for (const char* part : {"/include", "/include/cccl", "/../cuda_cccl/include", "/../cuda_nvcc/include"}) {
    if (exists(*root + part)) folders.push_back(*root + part);
  }
  return folders;
}

std::string disassemble(const std::string& ptx, const std::string& target) {
  const auto ptxas = find_program("ptxas");
  const auto nvdisasm = find_program("nvdisasm");
  if (!ptxas || !nvdisasm) {
    fail("SASS needs {} from the CUDA toolkit; put it on PATH, or set CUDA_HOME", ptxas ? "nvdisasm" : "ptxas");
  }
  const Workbench bench;
  std::ignore = bench.assemble(*ptxas, ptx, target);
  return bench.run({*nvdisasm, "--print-code", bench.cubin()});
}

void measure_with_ptxas(const std::string& ptx, const std::string& target, Resources& resources) {
  const auto ptxas = find_program("ptxas");
  if (!ptxas) return;
  const ThreadResources given = Workbench().assemble(*ptxas, ptx, target);
  resources.registers = given.registers;
  resources.spilled_bytes = given.stack_bytes;
}

}  // namespace tilery::jit
