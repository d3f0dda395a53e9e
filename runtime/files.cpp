#include "runtime/files.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <array>
#include <cerrno>
#include <climits>
#include <cstdio>
#include <cstdlib>
#include <system_error>

#include "runtime/support.hpp"

namespace tilery::runtime {

File::File(const std::string& path, int flags, unsigned mode)
    : descriptor_(open(path.c_str(), flags | O_CLOEXEC, mode)) {}

File::~File() {
  const int cause = errno;
  if (descriptor_ >= 0) close(descriptor_);
  errno = cause;
}

std::optional<std::string> File::read_all(std::size_t limit) const {
  if (descriptor_ < 0) return std::nullopt;
  std::string bytes;
  std::array<char, 1 << 15> buffer;
  while (bytes.size() <= limit) {
    const ssize_t count = read(descriptor_, buffer.data(), buffer.size());
    if (count == 0) return bytes;
    if (count < 0 && errno != EINTR) return std::nullopt;
    if (count > 0) bytes.append(buffer.data(), count);
  }
  errno = EFBIG;
  return std::nullopt;
}

bool File::write_all(std::string_view bytes) const {
  while (descriptor_ >= 0 && !bytes.empty()) {
    const ssize_t count = write(descriptor_, bytes.data(), bytes.size());
    if (count < 0 && errno != EINTR) return false;
    if (count > 0) bytes.remove_prefix(count);
  }
  return descriptor_ >= 0;
}

std::string read_file(const std::string& path) {
  std::optional<std::string> bytes = File(path, O_RDONLY).read_all();
  if (!bytes) fail("cannot read {}: {}", path, last_error());
  return std::move(*bytes);
}

void write_file(const std::string& path, std::string_view bytes) {
  if (!File(path, O_WRONLY | O_CREAT | O_TRUNC).write_all(bytes)) fail("cannot write {}: {}", path, last_error());
}

void save_file(const std::string& path, std::string_view bytes) {
  struct stat old{};
  const bool exists = stat(path.c_str(), &old) == 0;
  // A device or a pipe has nothing to lose, and a file that may not be written must not be replaced either.
  if (exists && (!S_ISREG(old.st_mode) || access(path.c_str(), W_OK) != 0)) return write_file(path, bytes);

  // A link stays a link.
  std::array<char, PATH_MAX> resolved{};
  const std::string target = realpath(path.c_str(), resolved.data()) != nullptr ? resolved.data() : path;
  const std::string temporary = fmt::format("{}.{}.part", target, gettid());
  const File file(temporary, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW);
  if (file && exists) fchmod(file.descriptor(), old.st_mode);
  if (file.write_all(bytes) && fsync(file.descriptor()) == 0 && rename(temporary.c_str(), target.c_str()) == 0) return;
  const std::string cause = last_error();
  unlink(temporary.c_str());
  fail("cannot write {}: {}", path, cause);
}

bool make_folders(const std::string& path, unsigned mode) {
  const auto make = [&] { return mkdir(path.c_str(), mode) == 0 || errno == EEXIST; };
  if (make()) return true;
  const std::size_t slash = path.rfind('/');
  return errno == ENOENT && slash != std::string::npos && slash != 0 && make_folders(path.substr(0, slash), mode) &&
         make();
}

std::string last_error() { return std::generic_category().message(errno); }

}  // namespace tilery::runtime
