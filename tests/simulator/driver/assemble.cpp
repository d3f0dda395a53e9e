#include "tests/simulator/driver/assemble.hpp"

#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <vector>

#include "tests/simulator/fault.hpp"

namespace tilery::simulator {
namespace {

/// A file without a name, which a child process inherits.
struct MemoryFile {
  MemoryFile() = default;
  MemoryFile(const MemoryFile&) = delete;
  MemoryFile& operator=(const MemoryFile&) = delete;
  ~MemoryFile() { close(descriptor); }

  [[nodiscard]] std::string path() const { return fmt::format("/proc/self/fd/{}", descriptor); }

  int descriptor = memfd_create("ptx", 0);
};

}  // namespace

std::string assemble(const std::string& ptxas, const std::string& ptx) {
  const MemoryFile source;
  const MemoryFile object;
  const MemoryFile messages;
  if (write(source.descriptor, ptx.data(), ptx.size()) != std::ssize(ptx)) fail("cannot write the PTX for {}", ptxas);
  const std::size_t start = ptx.find("sm_", ptx.find(".target"));
  const std::string target = ptx.substr(start, ptx.find_first_of(", \t\n", start) - start);
  std::vector<std::string> words = {ptxas, "-v", "-arch", target, "-o", object.path(), source.path()};
  std::vector<char*> arguments(words.size() + 1);
  std::ranges::transform(words, arguments.begin(), [](std::string& word) { return word.data(); });

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, messages.descriptor, STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&actions, messages.descriptor, STDERR_FILENO);
  pid_t child = 0;
  const int error = posix_spawnp(&child, ptxas.c_str(), &actions, nullptr, arguments.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  int status = 0;
  if (error != 0 || waitpid(child, &status, 0) != child) fail("cannot run {}", ptxas);
  std::string text(8192, '\0');
  text.resize(std::max<ssize_t>(pread(messages.descriptor, text.data(), text.size(), 0), 0));
  if (status != 0) fail("the assembler refuses the PTX: {}", text);
  return text;
}

}  // namespace tilery::simulator
