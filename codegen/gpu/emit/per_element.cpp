// A thread runs the region of a `per_element` for each element that it holds, with control flow of its own.
#include <algorithm>
#include <utility>

#include "codegen/gpu/analysis/dataflow.hpp"
#include "codegen/gpu/emit/emitter.hpp"
#include "ir/analysis/effects.hpp"

namespace tilery::codegen::gpu {
namespace {

class ElementRunner {
 public:
  ElementRunner(Emitter& e, const Op& op) : e_(e), op_(op), share_(e.share(op.inputs().front())) {}

  void run() {
    // Padding never runs, since its inputs could keep a loop going for ever.
    const Reg takes_part = ir::has_effects(op_) ? share_.is_owner() : e_.code.flag(true);
    std::vector<Regs> elements(share_.count());
    for (int reg = 0; reg < share_.count(); ++reg) {
      for (const Value* input : op_.inputs()) elements[reg].push_back(e_[input][reg]);
      elements[reg].push_back(takes_part & share_.holds(share_.registers.offset(reg)));
    }
    // Of the threads that hold a scalar, the first does what must happen once. Here each is the only one.
    const Reg thread = std::exchange(e_.thread, e_.code.i32(0));
    const bool is_nested = std::exchange(e_.is_in_element, true);
    const std::vector<Regs> results = is_worth_copying() ? in_copies(elements) : in_loop(elements);
    e_.thread = thread;
    e_.is_in_element = is_nested;
    if (ir::any_op(op_.body(), needs_atomics)) e_.rejoin_lanes();
    for (const Value* result : op_.results) {
      Regs& tile = e_[result] = {};
      for (const Regs& of_element : results) tile.push_back(of_element[result->index]);
    }
  }

 private:
  // Copies of a short region let the loads of several elements overlap. Loops take turns either way.
  [[nodiscard]] bool is_worth_copying() const {
    constexpr int most_ops = 512;
    return share_.count() == 1 || (!has_loop(op_.body()) && count_ops(op_.body()) * share_.count() <= most_ops);
  }

  [[nodiscard]] Regs zeros() const {
    Regs regs;
    for (const Value* result : op_.results) regs.push_back(e_.arithmetic.zero(result->type.element));
    return regs;
  }

  // `element` has the inputs, and then whether to run.
  [[nodiscard]] Regs run_one(std::span<const Reg> element) const {
    const auto run = [&] {
      for (const Value* argument : op_.body().arguments) e_[argument] = {element[argument->index]};
      e_.run(op_.body());
      Regs results;
      for (const Value* yielded : op_.body().yields) results.push_back(e_.scalar(yielded));
      return results;
    };
    return e_.code.branch(element.back(), run, [&] { return zeros(); });
  }

  [[nodiscard]] std::vector<Regs> in_copies(const std::vector<Regs>& elements) const {
    std::vector<Regs> results;
    results.reserve(elements.size());
    for (const Regs& element : elements) results.push_back(run_one(element));
    return results;
  }

  // Registers have no addresses, so inputs and results each move up a queue at every trip.
  [[nodiscard]] std::vector<Regs> in_loop(const std::vector<Regs>& elements) const {
    const auto inputs = std::ssize(elements.front());
    const auto outputs = std::ssize(op_.results);
    const auto all_inputs = inputs * share_.count();
    Regs state;
    for (const Regs& element : elements) std::ranges::copy(element, std::back_inserter(state));
    for (int reg = 0; reg < share_.count(); ++reg) std::ranges::copy(zeros(), std::back_inserter(state));
    state.push_back(e_.code.i32(0));
    const auto trip = [&](const Regs& now) {
      Regs next = now;
      std::rotate(next.begin(), next.begin() + inputs, next.begin() + all_inputs);
      std::ranges::copy(run_one(std::span(now).first(inputs)), next.begin() + all_inputs);
      std::rotate(next.begin() + all_inputs, next.begin() + all_inputs + outputs, next.end() - 1);
      next.back() = now.back() + 1;
      return next;
    };
    state = e_.code.loop(state, [&](const Regs& now) { return less(now.back(), share_.count()); }, trip, false);
    std::vector<Regs> results;
    for (auto first = state.begin() + all_inputs; std::ssize(results) < share_.count(); first += outputs)
      results.emplace_back(first, first + outputs);
    return results;
  }

  Emitter& e_;
  const Op& op_;
  Share share_;
};

}  // namespace

void emit_per_element(Emitter& e, const Op& op) { ElementRunner(e, op).run(); }

}  // namespace tilery::codegen::gpu
