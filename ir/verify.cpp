#include "ir/verify.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "ir/builder.hpp"

namespace tilery::ir {
namespace {

Type index_type() { return {ElementType::i64}; }
Type flag_type() { return {ElementType::boolean}; }

bool same_but_for(Shape a, const Shape& b, int axis) {
  if (a.size() != b.size()) return false;
  a[axis] = b[axis];
  return a == b;
}

// The typing rule of each operation. Throws a `Fault`.
class OpChecker {
 public:
  OpChecker(const Function& function, const Op& op) : function_(function), op_(op) {}

  void run() const {
    const OpcodeInfo& row = info(op_.code);
    require(Names(row.operands).admits(op_.operands.size()), "has the wrong number of operands");
    require(Names(row.attributes).admits(op_.attributes.size()), "has the wrong number of attributes");
    if (op_.is(trait::gpu)) return;
    if (op_.is(trait::control)) return control();
    const bool takes_array = row.operands.starts_with("array");
    for (std::size_t i = 0; i < op_.operands.size(); ++i) {
      const bool array = takes_array && i == 0;
      require(in(i).kind == (array ? Type::Kind::array : Type::Kind::tile), "has an operand of the wrong kind");
    }
    const auto is_tile = [](const Value* value) { return value->type.is_tile(); };
    require(op_.code == Opcode::subarray || std::ranges::all_of(op_.results, is_tile), "must give tiles");
    if (!op_.operands.empty()) accepts(in(0).element);

    if (op_.code == Opcode::reduce || op_.code == Opcode::scan) return combining();
    require(op_.regions.empty(), "has no regions");
    if (op_.is(trait::elementwise)) return elementwise();
    if (op_.is(trait::reads) || op_.is(trait::writes)) return memory();
    other();
  }

 private:
  void require(bool holds, std::string_view what) const {
    if (!holds) throw Fault{&op_, fmt::format("{} {}", op_.name(), what)};
  }
  void expect(const Type& actual, const Type& expected) const {
    if (actual == expected) return;
    require(to_string(actual) != to_string(expected), "mixes layouts");
    require(false, fmt::format("has {} where it needs {}", to_string(actual), to_string(expected)));
  }
  void expect(std::span<Value* const> actual, const std::vector<Type>& expected) const {
    if (actual.size() != expected.size())
      require(false, fmt::format("has {} values where it needs {}", actual.size(), expected.size()));
    for (std::size_t i = 0; i < actual.size(); ++i) expect(actual[i]->type, expected[i]);
  }
  void accepts(ElementType type) const {
    if (!contains(info(op_.code).domain, type)) require(false, fmt::format("does not take {}", name_of(type)));
  }
  [[nodiscard]] const Type& in(std::size_t i) const {
    require(i < op_.operands.size(), "lacks an operand");
    return op_.operands[i]->type;
  }
  [[nodiscard]] const Type& out() const {
    require(op_.results.size() == 1, "has one result");
    return op_.result()->type;
  }
  void axis_below(int rank) const { require(op_.axis() >= 0 && op_.axis() < rank, "has an axis out of range"); }

  void elementwise() const {
    if (op_.code == Opcode::call) {
      require(op_.attributes[0] >= 0 && op_.attributes[0] < std::ssize(function_.routines), "has no such routine");
      for (const Value* x : op_.operands) expect(x->type, out().with(x->type.element));
      return;
    }
    if (op_.code == Opcode::cast || op_.code == Opcode::bitcast) {
      require(op_.code == Opcode::cast || bits_of(in(0).element) == bits_of(out().element), "cannot change the size");
      return expect(out(), in(0).with(out().element));
    }
    const Type& type = op_.operands.back()->type;
    std::vector<Type> expected(op_.operands.size(), type);
    if (op_.code == Opcode::where) expected[0] = type.with(ElementType::boolean);
    expect(op_.operands, expected);
    expect(out(), op_.is(trait::compares) ? type.with(ElementType::boolean) : type);
  }

  void memory() const {
    const Type& array = in(0);
    const Type& tile = op_.is(trait::reads) ? out() : in(1);
    require(op_.is(trait::reads) || op_.results.empty(), "has no result");
    expect(tile, tile.with(array.element));
    const bool writes = op_.is(trait::writes) && op_.code != Opcode::atomic_load;
    require(!writes || !function_.parameters[parameter_of(op_.operands[0])].is_const, "writes a const array");

    std::vector<Type> expected = {array, op_.code == Opcode::load ? Type{array.element} : tile};
    if (op_.code == Opcode::load || op_.code == Opcode::store) {
      expected.insert(expected.end(), array.shape.size(), index_type());
      require(std::ssize(op_.attributes) == tile.rank(), "needs one entry in `axes` for each axis of its tile");
      for (int i = 0; i < tile.rank(); ++i) {
        const std::int64_t axis = op_.attributes[i];
        const bool distinct = axis >= 0 && axis < array.rank() && std::ranges::count(op_.attributes, axis) == 1;
        require(distinct || (axis == -1 && tile.shape[i] == 1), "needs distinct axes of its array");
      }
    } else {
      expected.push_back(tile.with(ElementType::boolean));
      if (op_.code == Opcode::atomic_cas) expected.push_back(tile);
      expected.insert(expected.end(), array.shape.size(), tile.with(ElementType::i64));
    }
    expect(op_.operands, expected);
    if (op_.is(trait::atomic)) {
      require(op_.attributes[0] >= 0 && op_.attributes[0] <= static_cast<int>(MemoryOrder::seq_cst),
              "has no such order");
      require(op_.attributes[1] >= 0 && op_.attributes[1] <= static_cast<int>(MemoryScope::system),
              "has no such scope");
    }
  }

  void combining() const {
    require(op_.regions.size() == 1, "has one region");
    axis_below(in(0).rank());
    std::vector<Type> scalars;
    std::vector<Type> results;
    for (const Value* tile : op_.operands) {
      expect(tile->type, in(0).with(tile->type.element));
      scalars.push_back({tile->type.element});
      Type& result = results.emplace_back(tile->type);
      if (op_.code == Opcode::reduce) result.shape[op_.axis()] = 1;
      if (result.layout) result = result.with(*result.layout);
    }
    expect(op_.results, results);
    const Region& region = op_.regions[0];
    expect(region.yields, scalars);
    std::vector<Type> arguments = scalars;
    arguments.insert(arguments.end(), scalars.begin(), scalars.end());
    expect(region.arguments, arguments);
    for (const Op* inner : region.ops) {
      const bool simple = inner->is(trait::elementwise) || inner->code == Opcode::constant;
      require(simple && inner->result()->type.is_scalar(), "combines only scalars");
    }
  }

  void control() const {
    require(op_.regions.size() == (op_.is_loop() ? 1U : 2U), "has the wrong number of regions");
    const std::vector<Type> results = types_of(op_.results);
    for (const Type& result : results) require(result.kind != Type::Kind::array, "cannot give an array");
    std::vector<Type> operands = op_.is_loop() ? results : std::vector{flag_type()};
    if (op_.code == Opcode::for_) operands.insert(operands.begin(), index_type());
    if (op_.code == Opcode::while_) expect(in(0), flag_type());
    expect(op_.operands, operands);
    for (const Region& region : op_.regions) {
      expect(region.arguments, op_.is_loop() ? operands : std::vector<Type>{});
      expect(region.yields, results);
    }
  }

  // Operations that only move elements.
  void moving() const {
    const Shape& from = in(0).shape;
    const Shape& to = out().shape;
    expect(out(), out().with(in(0).element));
    switch (op_.code) {
      case Opcode::reshape: return require(out().size() == in(0).size(), "cannot change the number of elements");
      case Opcode::broadcast: {
        const auto stretches = [](std::int64_t a, std::int64_t b) { return a == 1 || a == b; };
        return require(from.empty() || std::ranges::equal(from, to, stretches), "stretches only extents of 1");
      }
      case Opcode::permute: {
        Attributes axes(from.size());
        std::iota(axes.begin(), axes.end(), 0);
        require(std::ranges::is_permutation(op_.attributes, axes), "needs each axis once");
        return require(std::ranges::equal(op_.attributes, to, {}, [&](auto i) { return from[i]; }),
                       "has the wrong shape");
      }
      default: break;
    }
    axis_below(in(0).rank());
    const int axis = op_.axis();
    require(same_but_for(from, to, axis), "changes only its own axis");
    if (op_.code == Opcode::take) return expect(in(1), out().with(ElementType::i32));
    if (op_.code == Opcode::slice) {
      const std::int64_t first = op_.attributes[1];
      const std::int64_t last = first + (to[axis] - 1) * op_.attributes[2];
      return require(std::min(first, last) >= 0 && std::max(first, last) < from[axis], "leaves its tile");
    }
    std::int64_t extent = 0;
    for (const Value* part : op_.operands) {
      require(part->type.element == out().element && same_but_for(part->type.shape, to, axis), "has unlike parts");
      extent += part->type.shape[axis];
    }
    require(extent == to[axis], "has the wrong shape");
  }

  void product() const {
    const int rank = out().rank();
    require((rank == 2 || rank == 3) && in(0).rank() == rank, "takes rank 2 or 3");
    Shape b = out().shape;
    b[rank - 2] = in(0).shape.back();
    require(same_but_for(in(0).shape, out().shape, rank - 1) && in(1).shape == b, "has shapes that disagree");
    const ElementType element = in(0).element;
    const bool alike = element == in(1).element || (bits_of(element) == 8 && bits_of(in(1).element) == 8);
    require(alike && element != ElementType::boolean, "has types that disagree");
    expect(in(2), out().with(accumulator_of(element)));
    expect(in(2), out().with(accumulator_of(in(1).element)));
    expect(out(), in(2));
  }

  void printing() const {
    const auto pieces = split_format(op_.text);
    require(pieces && pieces->size() == op_.operands.size() + 1, "needs one {} for each operand");
    for (const Value* value : op_.operands) {
      require(size_of(value->type.element) == 8, "takes only 64-bit types");
      expect(value->type, in(0).with(value->type.element));
    }
  }

  void other() const {
    require(op_.results.empty() || !op_.is(trait::effect), "has no result");
    switch (op_.code) {
      case Opcode::constant: return accepts(out().element);
      case Opcode::iota: axis_below(out().rank()); return accepts(out().element);
      case Opcode::block:
      case Opcode::blocks: axis_below(3); return expect(out(), index_type());
      case Opcode::launch_seed: return expect(out(), {ElementType::u64});
      case Opcode::extent: axis_below(in(0).rank()); return expect(out(), index_type());
      case Opcode::subarray: axis_below(in(0).rank()); return expect(op_.operands, {out(), index_type(), index_type()});
      case Opcode::sort: axis_below(in(0).rank()); return expect(op_.results, {in(0), in(0).with(ElementType::i32)});
      case Opcode::mma: return product();
      case Opcode::exit_if: return expect(in(0), flag_type());
      case Opcode::check: return expect(in(0), in(0).with(ElementType::boolean));
      case Opcode::print: return printing();
      default: return moving();
    }
  }

  const Function& function_;
  const Op& op_;
};

class Verifier {
 public:
  explicit Verifier(const Function& function) : function_(function), visible_(function.value_count()) {}

  void check(const Region& region, const Op* owner) {
    define(region.arguments, owner);
    for (const Op* op : region.ops) {
      use(op->operands, op);
      for (const Region& inner : op->regions) check(inner, op);
      OpChecker(function_, *op).run();
      define(op->results, op);
    }
    use(region.yields, owner);
    if (owner == nullptr && !region.yields.empty()) throw Fault{nullptr, "a kernel yields nothing"};
    for (const Value* value : region.arguments) visible_[value->id] = false;
    for (const Op* op : region.ops) {
      for (const Value* value : op->results) visible_[value->id] = false;
    }
  }

 private:
  void define(const Values& values, const Op* owner) {
    for (int i = 0; i < std::ssize(values); ++i) {
      const Value& value = *values[i];
      if (value.owner != owner || value.index != i) throw Fault{owner, "a value has lost track of its owner"};
      const Type& type = value.type;
      if (type.layout && !type.layout->suits(type.shape)) throw Fault{owner, "a layout does not suit its shape"};
      visible_[value.id] = true;
    }
  }

  void use(const Values& values, const Op* user) const {
    for (const Value* value : values) {
      if (!visible_[value->id]) throw Fault{user, "a value is used outside the region that defines it"};
    }
  }

  const Function& function_;
  std::vector<bool> visible_;
};

}  // namespace

std::optional<Fault> find_fault(const Function& function) {
  try {
    Verifier(function).check(function.body, nullptr);
    return std::nullopt;
  } catch (const Fault& fault) {
    return fault;
  }
}

void verify(const Function& function, std::string_view after) {
  if (const auto fault = find_fault(function)) {
    const Location location = fault->op != nullptr ? fault->op->location : Location{};
    internal_error(fmt::format("after {}, at {}: {}", after, function.describe(location), fault->what));
  }
}

std::optional<std::vector<std::string>> split_format(std::string_view text) {
  std::vector<std::string> pieces(1);
  for (std::size_t i = 0; i < text.size(); ++i) {
    const char c = text[i];
    const std::string_view pair = text.substr(i, 2);
    if (c == '{' || c == '}') {
      if (pair != "{}" && pair != "{{" && pair != "}}") return std::nullopt;
      ++i;
    }
    if (pair == "{}") {
      pieces.emplace_back();
    } else {
      pieces.back() += c;
    }
  }
  return pieces;
}

}  // namespace tilery::ir
