#pragma once

#include <bench_host/abi.h>

namespace bh::reference {

/// checker/1 for host memory. Its results do not depend on the thread count.
extern const bh_checker_table checker_table;

} // namespace bh::reference
