// What opcodes.def says of each operation, as C++ values.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string_view>

#include "ir/core/type.hpp"

namespace tilery::ir {

enum class MemoryOrder : std::uint8_t { relaxed = 0, acquire = 1, release = 2, acq_rel = 3, seq_cst = 4 };
enum class MemoryScope : std::uint8_t { block = 0, device = 1, system = 2 };

enum class Opcode : std::uint8_t {
#define OP(name, ...) name,
#include "ir/core/opcodes.def"
};

enum class OperandName : std::uint8_t {
#define OPERAND(name, ...) name,
#define OPERAND_LIST OPERAND
#include "ir/core/opcodes.def"
};

enum class AttributeName : std::uint8_t {
#define ATTRIBUTE(name, ...) name,
#define OPTIONAL_ATTRIBUTE ATTRIBUTE
#define ATTRIBUTE_LIST ATTRIBUTE
#include "ir/core/opcodes.def"
};

namespace trait {

inline constexpr unsigned none = 0;
/// The results depend on the operands alone, and nothing else happens.
inline constexpr unsigned pure = 1U << 0;
inline constexpr unsigned elementwise = 1U << 1 | pure;
inline constexpr unsigned compares = 1U << 2 | elementwise;
inline constexpr unsigned divides = 1U << 3 | elementwise;
/// It depends on how many bits its type has, so it cannot be done in a narrower one even if the values fit.
inline constexpr unsigned needs_width = 1U << 4 | elementwise;
/// It takes many instructions. Unless a back end has a case for it, it is the C library's or libdevice's function.
inline constexpr unsigned math = 1U << 5 | elementwise;
/// Its two operands may change places. Of an atomic: two updates may.
inline constexpr unsigned commutes = 1U << 6;
/// It has one region, which combines two sets of scalars.
inline constexpr unsigned combines = 1U << 7 | pure;
/// It stays even if its results are unused.
inline constexpr unsigned effect = 1U << 8;
/// It reads, or writes, its `array`.
inline constexpr unsigned reads = 1U << 9;
inline constexpr unsigned writes = 1U << 10 | effect;
inline constexpr unsigned atomic = 1U << 11 | reads | writes;
/// It runs its regions, and has their effects.
inline constexpr unsigned control = 1U << 12;
/// Only the GPU back end's passes make it.
inline constexpr unsigned gpu = 1U << 13;

// What an operation does to the shared memory among its operands. Every barrier and fence follows from these, so one
// that takes or gives shared memory must have some.

/// Its result is new shared memory, of `slots` slots at `offset`.
inline constexpr unsigned allocates = 1U << 14;
/// It touches none.
inline constexpr unsigned names_shared = 1U << 15;
inline constexpr unsigned reads_shared = 1U << 16;
/// From the start of a write, earlier readers must be done. From its end, later readers need a barrier.
inline constexpr unsigned starts_shared_write = 1U << 17;
inline constexpr unsigned ends_shared_write = 1U << 18;
inline constexpr unsigned writes_shared = starts_shared_write | ends_shared_write;
/// Its accesses go on after it, and only a fence orders them with a thread's own.
inline constexpr unsigned async_proxy = 1U << 19;
/// Reads by the asynchronous proxy may have lasted until it.
inline constexpr unsigned ends_async_reads = 1U << 20;
/// An mbarrier or a wait of its own orders its accesses, so they need no barrier.
inline constexpr unsigned orders_itself = 1U << 21;
/// All threads' earlier accesses come before their later ones.
inline constexpr unsigned synchronises = 1U << 22;
inline constexpr unsigned tensor_core = 1U << 23 | reads_shared;

inline constexpr unsigned any_shared_effect = allocates | names_shared | reads_shared | writes_shared | orders_itself;

}  // namespace trait

/// A set of element types.
enum class Domain : std::uint8_t { any, computable, number, real, integer, bits };

bool contains(Domain domain, ElementType type);

/// How many operands or attributes a name stands for.
enum class Arity : std::uint8_t { one, optional, list };

struct OperandInfo {
  std::string_view name;
  Arity arity;
  /// A bit for each `Type::Kind` that it may have.
  unsigned kinds;

  [[nodiscard]] constexpr bool may_be(Type::Kind kind) const { return (kinds >> static_cast<int>(kind) & 1) != 0; }
};

struct AttributeInfo {
  std::string_view name;
  Arity arity;
};

const OperandInfo& info(OperandName name);
const AttributeInfo& info(AttributeName name);

/// The names of one operation's operands, or of its attributes, in order.
template <class Name>
class NameList {
 public:
  constexpr NameList(std::initializer_list<Name> names) : size_(names.size()) {
    std::ranges::copy(names, names_.begin());
  }

  [[nodiscard]] constexpr const Name* begin() const { return names_.data(); }
  [[nodiscard]] constexpr const Name* end() const { return names_.data() + size_; }
  [[nodiscard]] constexpr std::size_t size() const { return size_; }
  /// `size()` if it is not there.
  [[nodiscard]] constexpr std::size_t position(Name name) const { return std::ranges::find(*this, name) - begin(); }
  /// The name of an operation's i-th, which a list shares with all that follow.
  [[nodiscard]] Name at(std::size_t i) const { return names_[std::min(i, size_ - 1)]; }

  /// Whether an operation may have that many.
  [[nodiscard]] bool admits(std::size_t count) const {
    const auto how_many = [&](Arity arity) -> std::size_t {
      return std::ranges::count(*this, arity, [](Name name) { return info(name).arity; });
    };
    return count >= how_many(Arity::one) && (count <= size_ || how_many(Arity::list) > 0);
  }

 private:
  std::array<Name, 5> names_{};
  std::size_t size_;
};

struct OpcodeInfo {
  std::string_view name;
  unsigned traits;
  Domain domain;
  NameList<OperandName> operands;
  NameList<AttributeName> attributes;
};

const OpcodeInfo& info(Opcode code);
std::optional<Opcode> find_opcode(std::string_view name);

inline bool has(Opcode code, unsigned traits) { return (info(code).traits & traits) == traits; }

}  // namespace tilery::ir
