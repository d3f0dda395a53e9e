#include "runtime/files.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <array>
#include <cerrno>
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

bool make_folders(const std::string& path, unsigned mode) {
  const auto make = [&] { return mkdir(path.c_str(), mode) == 0 || errno == EEXIST; };
  if (make()) return true;
  const std::size_t slash = path.rfind('/');
  return errno == ENOENT && slash != std::string::npos && slash != 0 && make_folders(path.substr(0, slash), mode) &&
         make();
}

std::string last_error() { return std::generic_category().message(errno); }

}  // namespace tilery::runtime
