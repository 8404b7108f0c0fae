#include "ops/small_ops.hpp"
