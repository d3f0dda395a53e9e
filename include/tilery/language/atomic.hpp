// Atomics. Each happens once for each element, and gives the old value, or 0 where it is masked or out of range.
#pragma once

#include <atomic>
#include <cstdint>
#include <initializer_list>

#include <tilery/language/array.hpp>

namespace tilery {

/// Whose accesses an atomic is ordered with.
enum class Scope : std::uint8_t { block, device, system };

/// A release publishes all earlier writes of the whole block; an acquire covers all its later reads.
struct AtomicOptions {
  detail::Condition mask = true;
  std::memory_order order = std::memory_order_relaxed;
  Scope scope = Scope::device;
};

namespace detail {

TILERY_API Ref atomic(const char* name, Ref array, const Indices& at, std::initializer_list<Operand> values,
                      const AtomicOptions& options, Source where);

template <Needs needs, class T, int N>
auto atomic(const char* name, const Array<T, N>& array, const Indices& at, std::initializer_list<Operand> values,
            const AtomicOptions& options, Source where) {
  checked<needs, std::remove_const_t<T>>();
  return Tile<std::remove_const_t<T>>(atomic(name, array.ref(), at, values, options, where));
}

}  // namespace detail

#define TILERY_ATOMIC(name, needs)                                                               \
  template <class T, int N>                                                                      \
  auto name(const Array<T, N>& array, const Indices& indices, const detail::Value<T>& value,     \
            const AtomicOptions& options = {}, detail::Source where = detail::Source::here()) {  \
    detail::require_writable<T>();                                                               \
    return detail::atomic<detail::Needs::needs>(#name, array, indices, {value}, options, where); \
  }

TILERY_ATOMIC(atomic_add, number)
TILERY_ATOMIC(atomic_min, number)
TILERY_ATOMIC(atomic_max, number)
TILERY_ATOMIC(atomic_and, integer)
TILERY_ATOMIC(atomic_or, integer)
TILERY_ATOMIC(atomic_xor, integer)
TILERY_ATOMIC(atomic_exchange, number)

#undef TILERY_ATOMIC

/// Stores `desired` where the element has the bits of `expected`.
template <class T, int N>
auto atomic_cas(const Array<T, N>& array, const Indices& indices, const detail::Value<T>& expected,
                const detail::Value<T>& desired, const AtomicOptions& options = {},
                detail::Source where = detail::Source::here()) {
  detail::require_writable<T>();
  return detail::atomic<detail::Needs::number>("atomic_cas", array, indices, {desired, expected}, options, where);
}

template <class T, int N>
auto atomic_load(const Array<T, N>& array, const Indices& indices, const AtomicOptions& options = {},
                 detail::Source where = detail::Source::here()) {
  return detail::atomic<detail::Needs::number>("atomic_load", array, indices, {0}, options, where);
}

/// An exchange, which costs no more than a store where the old value goes unused.
template <class T, int N>
auto atomic_store(const Array<T, N>& array, const Indices& indices, const detail::Value<T>& value,
                  const AtomicOptions& options = {}, detail::Source where = detail::Source::here()) {
  detail::require_writable<T>();
  return detail::atomic<detail::Needs::number>("atomic_store", array, indices, {value}, options, where);
}

}  // namespace tilery
