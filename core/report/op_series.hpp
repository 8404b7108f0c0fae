#pragma once

#include "report/overview.hpp"

namespace bh::host {

inline bool is_op_cell(const CellResult& cell) { return cell.settings.find("op") != nullptr; }
inline bool has_model(const CellResult& cell) { return cell.settings.find("model") != nullptr; }
/// "conv".
std::string op_name_of(const CellResult& cell);
/// With its arguments or its shape.
std::string op_label_of(const CellResult& cell);

/// The cells that time one op, in series that differ only in which of a model's shapes they have.
/// A cell without a model is a series of its own.
std::vector<Cells> op_series(const Overview& overview);

} // namespace bh::host
