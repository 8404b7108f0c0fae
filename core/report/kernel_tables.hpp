// One cell's time in detail, longest first. Each is empty if the cell lacks those figures.
#pragma once

#include "base/json_fwd.hpp"
#include "report/table.hpp"

namespace bh::host {

Table op_table(const Json& cell);
Table launch_group_table(const Json& cell);
/// Whose engine runs each convolution and linear layer, by the first word of its name, in the
/// layers' order. Empty if all are of one family.
Table engine_table(const Json& cell);
Table kernel_table(const Json& cell);
Table conv_layer_table(const Json& cell);

} // namespace bh::host
