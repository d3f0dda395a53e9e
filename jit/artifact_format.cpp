#include "jit/artifact_format.hpp"

#include <cstdint>
#include <cstring>
#include <tuple>
#include <type_traits>

namespace tilery::jit {
namespace {

/// Structured bindings stop compiling when a struct gains a member, so none can be forgotten.
template <class T>
auto fields_of(T& value) {
  using Plain = std::remove_const_t<T>;
  if constexpr (std::is_same_v<Plain, codegen::Artifact>) {
    auto& [code, plan, remarks] = value;
    return std::tie(code, plan, remarks);
  } else if constexpr (std::is_same_v<Plain, runtime::LaunchPlan>) {
    auto& [entry, assumed, assumed_of_launch, checks, uses_seed, workspace_bytes, threads, shared_bytes, cluster, grid,
           starts_early, tensor_maps, cuda_block] = value;
    return std::tie(entry, assumed, assumed_of_launch, checks, uses_seed, workspace_bytes, threads, shared_bytes,
                    cluster, grid, starts_early, tensor_maps, cuda_block);
  } else if constexpr (std::is_same_v<Plain, runtime::TensorMapPlan>) {
    auto& [parameter, axes, box, swizzle_bytes] = value;
    return std::tie(parameter, axes, box, swizzle_bytes);
  } else if constexpr (std::is_same_v<Plain, detail::ArrayFacts>) {
    auto& [unit_axis, alignment, whole_vectors, mappable] = value;
    return std::tie(unit_axis, alignment, whole_vectors, mappable);
  } else {
    auto& [small, disjoint] = value;
    return std::tie(small, disjoint);
  }
}

/// A number takes eight bytes, and a string or a list starts with its length.
template <class T>
void write(std::string& out, const T& value) {
  if constexpr (std::is_scalar_v<T>) {
    const auto wide = static_cast<std::int64_t>(value);
    out.append(reinterpret_cast<const char*>(&wide), sizeof wide);
  } else if constexpr (std::is_same_v<T, std::string>) {
    write(out, value.size());
    out += value;
  } else if constexpr (requires { value.size(); }) {
    write(out, value.size());
    for (const auto& element : value) write(out, element);
  } else {
    std::apply([&](const auto&... fields) { (write(out, fields), ...); }, fields_of(value));
  }
}

template <class T>
bool read(std::string_view& in, T& value) {
  if constexpr (std::is_scalar_v<T>) {
    std::int64_t wide = 0;
    if (in.size() < sizeof wide) return false;
    std::memcpy(&wide, in.data(), sizeof wide);
    in.remove_prefix(sizeof wide);
    value = static_cast<T>(wide);
    return true;
  } else if constexpr (requires { value.size(); }) {
    std::size_t size = 0;
    if (!read(in, size) || size > in.size()) return false;
    if constexpr (std::is_same_v<T, std::string>) {
      value = in.substr(0, size);
      in.remove_prefix(size);
    } else {
      while (value.size() < size) {
        if (!read(in, value.emplace_back())) return false;
      }
    }
    return true;
  } else {
    return std::apply([&](auto&... fields) { return (read(in, fields) && ...); }, fields_of(value));
  }
}

}  // namespace

std::string serialise(const codegen::Artifact& artifact) {
  std::string bytes;
  write(bytes, artifact);
  return bytes;
}

std::optional<codegen::Artifact> deserialise(std::string_view bytes) {
  codegen::Artifact artifact;
  if (!read(bytes, artifact) || !bytes.empty()) return std::nullopt;
  return artifact;
}

}  // namespace tilery::jit
