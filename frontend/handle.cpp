#include <tilery/language/handle.hpp>

#include "frontend/tracer.hpp"

namespace tilery::detail {

using frontend::Scope;
using frontend::Tracer;

Handle::Handle(Ref ref) noexcept : ref_(ref), birth_(Tracer::tick()) {}

Handle::~Handle() { Variables::forget(*this); }

Handle& Handle::operator=(const Handle& other) {
  if (this == &other) return *this;
  const Ref value = other.read();
  Variables::touch(*this);
  ref_ = value;
  return *this;
}

Ref Handle::read() const {
  Variables::touch(*this);
  return ref_;
}

void Variables::touch(const Handle& handle) {
  Tracer* tracer = Tracer::current();
  if (tracer == nullptr) return;
  tracer->settle();
  for (std::size_t depth = 1; depth < tracer->scopes.size(); ++depth) {
    Scope& scope = tracer->scopes[depth];
    if (scope.birth < handle.birth_ || !scope.positions.emplace(&handle, scope.touched.size()).second) continue;
    frontend::Touch& touch = scope.touched.emplace_back(frontend::Touch{&handle, handle.ref_});
    const Tracer::Entry* entry = tracer->find(handle.ref_);
    if (scope.op->is_loop() && entry != nullptr && !entry->view) {
      touch.placeholder = tracer->function.add_argument(*scope.op, *scope.region, entry->value->type);
      handle.ref_ = tracer->add_at(depth, touch.placeholder);
    }
  }
}

void Variables::forget(const Handle& handle) noexcept {
  Tracer* tracer = Tracer::current();
  if (tracer == nullptr) return;
  const auto forget_in = [&](Scope& scope) {
    const auto found = scope.positions.find(&handle);
    if (found == scope.positions.end()) return;
    scope.touched[found->second].handle = nullptr;
    scope.positions.erase(found);
  };
  for (Scope& scope : tracer->scopes) forget_in(scope);
  if (tracer->ended_branch) forget_in(tracer->ended_branch->scope);
}

}  // namespace tilery::detail
