// Element types as run-time values, for the code behind the templates.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>
#include <type_traits>

namespace tilery {

struct f16;
struct bf16;
struct tf32;
struct f8e4m3;
struct f8e5m2;

namespace detail {

enum class ElementType : std::uint8_t {
  boolean,
  i8,
  i16,
  i32,
  i64,
  u8,
  u16,
  u32,
  u64,
  f8e4m3,
  f8e5m2,
  f16,
  bf16,
  tf32,
  f32,
  f64
};

inline constexpr std::array<std::string_view, 16> element_names = {"bool", "i8",   "i16", "i32",    "i64",    "u8",
                                                                   "u16",  "u32",  "u64", "f8e4m3", "f8e5m2", "f16",
                                                                   "bf16", "tf32", "f32", "f64"};

constexpr std::string_view name_of(ElementType type) { return element_names[static_cast<std::size_t>(type)]; }

/// Bytes in memory.
constexpr int size_of(ElementType type) {
  constexpr std::array sizes = {1, 1, 2, 4, 8, 1, 2, 4, 8, 1, 1, 2, 2, 4, 4, 8};
  return sizes[static_cast<std::size_t>(type)];
}

constexpr bool is_signed(ElementType type) { return type >= ElementType::i8 && type <= ElementType::i64; }
constexpr bool is_unsigned(ElementType type) { return type >= ElementType::u8 && type <= ElementType::u64; }
constexpr bool is_integer(ElementType type) { return is_signed(type) || is_unsigned(type); }
constexpr bool is_float(ElementType type) { return type >= ElementType::f8e4m3; }

/// Whether the type serves only for storage, casts and `mma`.
constexpr bool is_storage_only(ElementType type) {
  return type == ElementType::f8e4m3 || type == ElementType::f8e5m2 || type == ElementType::tf32;
}

template <class T, class... Candidates>
concept OneOf = (std::is_same_v<T, Candidates> || ...);

template <class T>
concept SmallFloat = OneOf<T, f16, bf16, tf32, f8e4m3, f8e5m2>;

/// A type that tiles and arrays can hold.
template <class T>
concept Element = (std::is_integral_v<T> && sizeof(T) <= 8) || OneOf<T, float, double> || SmallFloat<T>;

template <Element T>
inline constexpr ElementType element_type_of = [] {
  using E = ElementType;
  if constexpr (std::is_same_v<T, bool>) {
    return E::boolean;
  } else if constexpr (std::is_integral_v<T>) {
    const int first = static_cast<int>(std::is_signed_v<T> ? E::i8 : E::u8);
    return static_cast<E>(first + __builtin_ctz(sizeof(T)));
  } else {
    if (std::is_same_v<T, f8e4m3>) return E::f8e4m3;
    if (std::is_same_v<T, f8e5m2>) return E::f8e5m2;
    if (std::is_same_v<T, f16>) return E::f16;
    if (std::is_same_v<T, bf16>) return E::bf16;
    if (std::is_same_v<T, tf32>) return E::tf32;
    return std::is_same_v<T, float> ? E::f32 : E::f64;
  }
}();

}  // namespace detail
}  // namespace tilery
