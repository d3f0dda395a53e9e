// The language, the host API and the operations on whole arrays. The kernel library is apart, under <tilery/ops/>.
#pragma once

#include <tilery/arguments.hpp>
#include <tilery/arrays/assign.hpp>
#include <tilery/arrays/expression.hpp>
#include <tilery/arrays/generator.hpp>
#include <tilery/arrays/reduce.hpp>
#include <tilery/arrays/scan.hpp>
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
