// Does not compile. It stands apart because g++ looks into a launched kernel only if nothing else is wrong.

#include <tilery/tilery.hpp>

namespace tl = tilery;

// error: the kernel cannot be called with these arguments
void number_for_a_constant(tl::Vector<float>& x) {
  tl::launch([](auto, int) {}, {1}, x, 1024);
}
