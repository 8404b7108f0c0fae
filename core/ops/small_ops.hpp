#pragma once

#include "ops/op_def.hpp"
