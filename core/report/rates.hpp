// How fast a cell works, in the unit that suits it, and how near that is to the device's limits.
#pragma once

#include "report/overview.hpp"

namespace bh::host {

/// In the unit that `unit_of` names. The cell must be ok.
double throughput_of(const CellResult& cell);
/// "img/s", "tokens/s" or "samples/s"; for a single op "TFLOP/s", or "GB/s" if it is no product.
std::string unit_of(const CellResult& cell);
/// Both.
std::string throughput_text(const CellResult& cell);
/// The unit of all those cells that are ok. Empty if they have several.
std::string shared_unit(const Cells& cells);

std::optional<double> peak_mib(const CellResult& cell);
/// How far one step is from the oracle's.
std::optional<double> oracle_error(const CellResult& cell);

/// From its FLOPs and its least bytes. A step whose data stays in the cache can be faster.
std::optional<double> step_floor_ms(const Overview& overview, const CellResult& cell);
/// Its FLOP rate over the device's measured one in its precision.
std::optional<double> share_of_peak(const Overview& overview, const CellResult& cell);

/// Those whose speed means something, the verified ones first, and each kind from the fastest down.
Cells by_throughput(Cells cells);

} // namespace bh::host
