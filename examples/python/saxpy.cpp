#include <tilery/interop/python.hpp>
#include <tilery/tilery.hpp>

namespace tl = tilery;

void saxpy(float a, tl::View<const float, 1> x, tl::View<float, 1> y) {
  if (x.size() != y.size()) throw tl::Error("saxpy: x and y must have one size");
  const auto kernel = [](auto a, auto x, auto y) {
    tl::store(y, {tl::block(0)}, a * tl::load(x, {tl::block(0)}, {1024}) + tl::load(y, {tl::block(0)}, {1024}));
  };
  tl::launch(kernel, {tl::cdiv(y.size(), 1024)}, a, x, y);
}

NB_MODULE(saxpy, module) { module.def("saxpy", &saxpy, nanobind::call_guard<nanobind::gil_scoped_release>()); }
