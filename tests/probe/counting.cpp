// Stands between the whole process and the C library's allocator and locks.

#include "tests/probe/counting.hpp"

#include <dlfcn.h>
#include <pthread.h>

#include <cstddef>

namespace {

thread_local test::Costs costs;

template <class Lock>
[[maybe_unused]] int count_lock(const char* name, Lock* lock) {
  ++costs.locks;
  return reinterpret_cast<int (*)(Lock*)>(dlsym(RTLD_NEXT, name))(lock);
}

}  // namespace

test::Costs test::costs_of(const std::function<void()>& action) {
  costs = {};
  action();
  return costs;
}

// A sanitizer stands in this place itself.
#if !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)
// NOLINTBEGIN(bugprone-reserved-identifier, readability-*): the names are the C library's
#pragma GCC visibility push(default)
extern "C" {

void* __libc_malloc(std::size_t bytes);
void* __libc_calloc(std::size_t count, std::size_t bytes);
void* __libc_memalign(std::size_t alignment, std::size_t bytes);

void* malloc(std::size_t bytes) noexcept {
  ++costs.allocations;
  return __libc_malloc(bytes);
}

void* calloc(std::size_t count, std::size_t bytes) noexcept {
  ++costs.allocations;
  return __libc_calloc(count, bytes);
}

void* aligned_alloc(std::size_t alignment, std::size_t bytes) noexcept {
  ++costs.allocations;
  return __libc_memalign(alignment, bytes);
}

int pthread_mutex_lock(pthread_mutex_t* lock) noexcept { return count_lock(__func__, lock); }
int pthread_rwlock_rdlock(pthread_rwlock_t* lock) noexcept { return count_lock(__func__, lock); }
int pthread_rwlock_wrlock(pthread_rwlock_t* lock) noexcept { return count_lock(__func__, lock); }
}
#pragma GCC visibility pop
// NOLINTEND(bugprone-reserved-identifier, readability-*)
#endif
