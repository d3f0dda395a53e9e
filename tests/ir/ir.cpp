// The IR's text, its verifier, its passes and its layouts.

#include <algorithm>
#include <set>

#include <gtest/gtest.h>

#include <tilery/error.hpp>

#include "ir/layout.hpp"
#include "ir/passes.hpp"
#include "ir/text.hpp"
#include "ir/verify.hpp"

namespace tilery::ir {
namespace {

/// A kernel of an input, an output and a count, around `body`, whose first line is line 2.
std::string kernel(const std::string& body, const std::string& facts = "") {
  return "kernel \"k\" (%in: array f32[?], %out: array f32[?], %n: i64) " + facts + " {\n" + body + "\n}\n";
}

std::string error_of(const std::string& text) {
  try {
    parse(text);
  } catch (const Error& error) {
    return error.what();
  }
  return "no error";
}

#define EXPECT_ERROR(text, part) EXPECT_PRED_FORMAT2(testing::IsSubstring, part, error_of(text))

const std::string everything = R"(kernel "a \22name\22" (
    %0: array f32[?, ?] <unit_axis=1, alignment=16, whole_vectors, mappable>,
    %1: i64) <small, disjoint> {
  %2 = constant -0 : f32[4, 8]  @ 4 "main.cpp"
  %3 = for %1, %2 : f32[4, 8]  @ 5 { (%4: i64, %5: f32[4, 8])
    %6 = load %0, f32(0.1), %4, i64(-3) <axes=[0, 1]> : f32[4, 8]  @ 6
    %7 = add %5, %6 : f32[4, 8]  @ 9 "other.hpp"
    yield %7
  }
  %8 = lt i64(2), %1 : bool  @ 7 "main.cpp"
  %9 = if %8 : f32[4, 8]  @ 7 {
    yield %2
  } {
    yield %3
  }
  check "two\0alines" %8  @ 8
  %10 = reduce %9 <axis=1, commutes=1> : f32[4, 1]  @ 9 { (%11: f32, %12: f32)
    %13 = add %11, %12 : f32  @ 9
    yield %13
  }
  store %0, %10, %1, i64(0) <axes=[0, 1]>  @ 9
}
)";

TEST(Text, RoundTrips) {
  EXPECT_EQ(print(parse(everything)), everything);
  EXPECT_EQ(print(parse(everything).clone()), everything);
}

TEST(Text, MayComeFromAnEditorOnWindows) {
  std::string edited = "\xEF\xBB\xBF\r\n";
  for (const char c : everything) edited += c == '\n' ? "\r\n\r\n" : std::string(1, c);
  EXPECT_EQ(print(parse(edited)), everything);
}

TEST(Text, GivesTheLineAndColumnOfAMistake) {
  EXPECT_ERROR(kernel("%a = frobnicate %n : i64"), "2:6: 'frobnicate' is not an operation");
  EXPECT_ERROR(kernel("%a = neg %b : i64"), "2:10: %b is not defined");
  EXPECT_ERROR(kernel("%a = neg %n : i65"), "2:15: 'i65' is not an element type");
  EXPECT_ERROR(kernel("%n = neg %n : i64"), "%n is defined twice");
}

TEST(Text, CutShortAnywhereIsAnError) {
  for (std::size_t size = 0; size < everything.rfind('}'); ++size) {
    EXPECT_THROW(parse(everything.substr(0, size)), Error) << size;
  }
}

TEST(Verifier, RefusesWhatPassesRelyOnNeverSeeing) {
  EXPECT_ERROR(kernel("%a = add %n : i64"), "operands");
  EXPECT_ERROR(kernel("%a = add %n, i32(1) : i64"), "add has i64 where it needs i32");
  EXPECT_ERROR(kernel("%a = exp %n : i64"), "does not take i64");
  EXPECT_ERROR(kernel("%a = reshape %n : i64[2]"), "number of elements");
  EXPECT_ERROR(kernel("%a = extent %in <axis=1> : i64"), "axis out of range");
  EXPECT_ERROR(kernel("%a = for %n, %n : i64 { (%i: i64, %x: i64)\n}"), "0 values where it needs 1");
  EXPECT_ERROR(kernel("for %n { (%i: i64)\n}\n%a = neg %i : i64"), "4:");
}

void expect_rewrite(std::initializer_list<void (*)(Function&)> passes, const std::string& before,
                    const std::string& after, const std::string& facts = "") {
  Function function = parse(kernel(before, facts));
  for (const auto pass : passes) {
    pass(function);
    verify(function, "the pass under test");
  }
  EXPECT_EQ(print(function), print(parse(kernel(after, facts))));
}

void expect_unchanged(void (*pass)(Function&), const std::string& body) { expect_rewrite({pass}, body, body); }

TEST(Fold, ComputesConstantsAndDropsIdentities) {
  expect_rewrite({fold, remove_dead},
                 R"(%a = mul i64(6), i64(7) : i64
                    %b = mul %n, i64(1) : i64
                    %c = add %b, i64(0) : i64
                    print "{} {}" %a, %c)",
                 R"(print "{} {}" i64(42), %n)");
}

TEST(Fold, KeepsWhatIsAnIdentityOnlyForRealNumbers) {
  expect_unchanged(fold, R"(%x = cast %n : f64
                            %a = add %x, f64(0) : f64
                            %b = mul %x, f64(0) : f64
                            %c = sub %x, %x : f64
                            print "{} {} {}" %a, %b, %c)");
}

TEST(Fold, DecidesComparisonsFromRanges) {
  expect_rewrite({fold, remove_dead},
                 R"(%i = block <axis=0> : i64
                    %negative = lt %i, i64(0) : bool
                    %a = where %negative, i64(0), %n : i64
                    print "{}" %a)",
                 R"(print "{}" %n)");
}

TEST(MergeCommon, MergesEqualValues) {
  expect_rewrite({merge_common, remove_dead},
                 R"(%a = neg %n : i64
                    %b = neg %n : i64
                    print "{} {}" %a, %b)",
                 R"(%a = neg %n : i64
                    print "{} {}" %a, %a)");
}

TEST(MergeCommon, KeepsLoadsApartThatAStoreMaySeparate) {
  expect_unchanged(merge_common, R"(%a = load %in, f32(0), %n <axes=[0]> : f32[4]
                                    store %out, %a, i64(0) <axes=[0]>
                                    %b = load %in, f32(0), %n <axes=[0]> : f32[4]
                                    store %out, %b, i64(4) <axes=[0]>)");
}

TEST(Hoist, MovesALoadOutOfALoopOnlyIfNothingWritesItsArray) {
  const std::string inside = R"(for %n { (%i: i64)
                                  %a = load %in, f32(0), %n <axes=[0]> : f32[4]
                                  store %out, %a, %i <axes=[0]>
                                })";
  expect_unchanged(hoist, inside);
  expect_rewrite({hoist}, inside,
                 R"(%a = load %in, f32(0), %n <axes=[0]> : f32[4]
                    for %n { (%i: i64)
                      store %out, %a, %i <axes=[0]>
                    })",
                 "<disjoint>");
}

TEST(RemoveDead, DropsUnusedCarriedValuesAndKeepsEffects) {
  expect_rewrite({remove_dead},
                 R"(%unused = load %in, f32(0), %n <axes=[0]> : f32[4]
                    %a, %b = for %n, %n, %n : i64, i64 { (%i: i64, %x: i64, %y: i64)
                      %p = add %x, %i : i64
                      %q = add %y, %i : i64
                      yield %p, %q
                    }
                    print "{}" %b)",
                 R"(%b = for %n, %n : i64 { (%i: i64, %y: i64)
                      %q = add %y, %i : i64
                      yield %q
                    }
                    print "{}" %b)");
}

struct Example {
  Shape shape;
  Layout layout;
};

/// With padding, replication, a ternary digit, and digits out of order.
const std::vector<Example> examples = {
    {{20}, {{{0, 2}, {0, 4}}}},
    {{16, 8}, {{{1, 2}, {1, 4}, {0, 1}, {0, 2}, {0, 4}}}},
    {{12, 5}, {{{1, 1}, {}, {0, 4, 3}, {0, 1}}}},
    {{2, 4, 8}, {{{2, 4}, {0, 1}, {2, 1}, {1, 2}}}},
};

/// For each element in row-major order, the threads that hold it.
std::vector<std::multiset<int>> holders(const Shape& shape, const Layout& layout) {
  const Registers registers(shape, layout);
  std::vector<std::multiset<int>> result(element_count(shape));
  for (int thread = 0; thread < layout.threads(); ++thread) {
    for (int reg = 0; reg < registers.count(); ++reg) {
      Coordinates at = layout.origin(thread, shape.size());
      bool is_padding = false;
      for (std::size_t axis = 0; axis < shape.size(); ++axis) {
        at[axis] += registers.offset(reg)[axis];
        if (at[axis] < shape[axis]) continue;
        is_padding = true;
        EXPECT_TRUE(registers.may_pad(static_cast<int>(axis), registers.offset(reg)[axis]));
      }
      if (is_padding) continue;
      EXPECT_EQ(registers.holding(at), reg);
      result[linear_index(at, shape)].insert(thread);
    }
  }
  return result;
}

TEST(Layout, GivesEveryElementOnceToEachOfItsReplicas) {
  for (const auto& [shape, layout] : examples) {
    ASSERT_TRUE(layout.suits(shape));
    std::size_t replicas = 1;
    for (const Digit& digit : layout.digits) replicas *= digit.replicates() ? digit.size : 1;
    const auto threads = holders(shape, layout);
    for (std::size_t i = 0; i < threads.size(); ++i) {
      ASSERT_EQ(threads[i].size(), replicas);
      EXPECT_EQ(std::set(threads[i].begin(), threads[i].end()).size(), replicas);
      EXPECT_EQ(layout.owner(coordinates_of(static_cast<std::int64_t>(i), shape)), *threads[i].begin());
    }
  }
}

TEST(Layout, PermutesAndBack) {
  const auto& [shape, layout] = examples[3];
  const Layout permuted = layout.permuted(Shape{2, 0, 1});
  EXPECT_EQ(permuted.owner({5, 1, 2}), layout.owner({1, 2, 5}));
  EXPECT_EQ(permuted.permuted(Shape{1, 2, 0}), layout);
}

TEST(Layout, ReshapingLeavesEveryElementInItsThread) {
  int possible = 0;
  for (const auto& [shape, layout] : examples) {
    const std::int64_t size = element_count(shape);
    for (std::int64_t rows = 1; rows <= size; ++rows) {
      const Shape other = {rows, size / rows};
      const std::optional<Layout> reshaped = size % rows == 0 ? layout.reshaped(shape, other) : std::nullopt;
      if (!reshaped) continue;
      ++possible;
      EXPECT_EQ(holders(other, *reshaped), holders(shape, layout)) << to_string(shape) << " to " << to_string(other);
    }
  }
  EXPECT_GE(possible, 15);
}

TEST(Layout, FittingGivesEachThreadWhatItBroadcastsFrom) {
  for (const auto& [shape, layout] : examples) {
    Shape column = shape;
    column.back() = 1;
    const Layout fitted = layout.fitted(column);
    EXPECT_EQ(fitted.fitted(column), fitted);
    const auto whole = holders(shape, layout);
    const auto part = holders(column, fitted);
    for (std::size_t i = 0; i < whole.size(); ++i) EXPECT_TRUE(std::ranges::includes(part[i / shape.back()], whole[i]));
  }
}

}  // namespace
}  // namespace tilery::ir
