// One cell's time in detail, longest first. Each is empty if the cell lacks those figures.
#pragma once

#include "report/table.hpp"
#include "results/document.hpp"

namespace bh::host {

Table op_table(const CellResult& cell);
Table launch_group_table(const CellResult& cell);
/// The engine family, which is the first word of an engine's name, of each convolution and linear
/// layer, in the layers' order. Empty if all are of one family.
Table engine_table(const CellResult& cell);
Table kernel_table(const CellResult& cell);
Table conv_layer_table(const CellResult& cell);

} // namespace bh::host
