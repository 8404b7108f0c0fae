// One cell's time in detail, longest first. Each is empty if the cell lacks those figures.
#pragma once

#include "report/sheet.hpp"
#include "results/json_fwd.hpp"

namespace bh::host {

Sheet op_sheet(const Json& cell);
Sheet launch_group_sheet(const Json& cell);
/// Whose engine runs each convolution and linear layer, by the first word of its name, in the
/// layers' order. Empty if all are of one family.
Sheet engine_sheet(const Json& cell);
Sheet kernel_sheet(const Json& cell);
Sheet conv_layer_sheet(const Json& cell);

} // namespace bh::host
