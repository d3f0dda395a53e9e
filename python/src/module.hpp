// The parts of tilery._core. It is the thin layer under the package's Python, and _core.pyi lists what it has.
#pragma once

#include <tilery/interop/detail/python.hpp>

namespace tilery::python {

namespace nb = nanobind;
using detail::python::Elements;

void bind_elements(nb::module_& module);
void bind_exchange(nb::module_& module);
void bind_streams(nb::module_& module);
void bind_ops(nb::module_& module);

using WithoutGil = nb::call_guard<nb::gil_scoped_release>;

}  // namespace tilery::python
