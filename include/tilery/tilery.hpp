// The language and the host API. The kernel library is apart, under <tilery/ops/>.
#pragma once

#include <tilery/arguments.hpp>
#include <tilery/copy.hpp>
#include <tilery/device.hpp>
#include <tilery/error.hpp>
#include <tilery/graph.hpp>
#include <tilery/inspect.hpp>
#include <tilery/kernel.hpp>
#include <tilery/language.hpp>
#include <tilery/launch.hpp>
#include <tilery/precompile.hpp>
#include <tilery/small_floats.hpp>
#include <tilery/stream.hpp>
#include <tilery/tensor.hpp>
#include <tilery/tuning.hpp>
#include <tilery/vector.hpp>
#include <tilery/view.hpp>
