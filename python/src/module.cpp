#include "python/src/module.hpp"

NB_MODULE(_core, module) {
  using namespace tilery::python;
  tilery::detail::python::translate_errors();
  module.attr("version") = TILERY_VERSION;
  bind_streams(module);
  bind_elements(module);
  bind_exchange(module);
  bind_ops(module);
}
