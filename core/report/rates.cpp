#include "report/rates.hpp"

#include "measure/floor.hpp"
#include "report/op_series.hpp"
#include "results/comparisons.hpp"

namespace bh::host {
namespace {

double op_gb_per_second(const CellResult& cell) {
  double bytes = 0;
  for (const PassTime& pass : cell.op.value_or(OpTimes()).passes) {
    bytes += static_cast<double>(pass.bytes);
  }
  return bytes / cell.median_ms() / 1e6;
}

} // namespace

double throughput_of(const CellResult& cell) {
  if (is_op_cell(cell)) {
    return cell.tflops > 0 ? *cell.tflops : op_gb_per_second(cell);
  }
  return cell.tokens_per_second.value_or(cell.images_per_second.value());
}

std::string unit_of(const CellResult& cell) {
  if (is_op_cell(cell)) {
    return cell.tflops > 0 ? "TFLOP/s" : "GB/s";
  }
  // Release 0.1 had only images, and stored no type.
  const bool images = cell.input_type.empty() || cell.input_type == "image";
  return cell.tokens_per_second ? "tokens/s" : images ? "img/s" : "samples/s";
}

std::string throughput_text(const CellResult& cell) {
  return amount_text(throughput_of(cell)) + " " + unit_of(cell);
}

std::string shared_unit(const Cells& cells) {
  std::set<std::string> units;
  for (const CellResult* cell : cells) {
    if (cell->ok()) {
      units.insert(unit_of(*cell));
    }
  }
  return units.size() == 1 ? *units.begin() : "";
}

std::optional<double> peak_mib(const CellResult& cell) {
  return cell.peak_memory_bytes ? std::optional(or_nan(cell.peak_memory_bytes) / (1 << 20))
                                : std::nullopt;
}

std::optional<double> oracle_error(const CellResult& cell) {
  const VerificationResult checks = cell.verification.value_or(VerificationResult());
  const double error = checks.error.value_or(std::fmax(checks.gradient.value_or(WorstError()).error,
                                                       checks.output.value_or(WorstError()).error));
  return std::isnan(error) ? std::nullopt : std::optional(error);
}

std::optional<double> step_floor_ms(const Overview& overview, const CellResult& cell) {
  const std::optional<Ceilings> ceilings = overview.ceilings_for(cell);
  if (cell.ok() && ceilings && cell.op) {
    double ms = 0;
    for (const PassTime& pass : cell.op->passes) {
      ms += floor_ms(*ceilings, static_cast<double>(pass.flops), static_cast<double>(pass.bytes));
    }
    return ms;
  }
  if (!cell.ok() || !ceilings || !cell.flops_per_step || !cell.least_bytes_per_step) {
    return std::nullopt;
  }
  return floor_ms(*ceilings, or_nan(cell.flops_per_step), or_nan(cell.least_bytes_per_step)) /
         ranks_of(cell);
}

std::optional<double> share_of_peak(const Overview& overview, const CellResult& cell) {
  const std::optional<Ceilings> ceilings = overview.ceilings_for(cell);
  if (!cell.ok() || !ceilings || cell.flops_per_step <= 0) {
    return std::nullopt;
  }
  return 1000 * or_nan(cell.flops_per_step) / ranks_of(cell) / cell.median_ms() /
         ceilings->flops_per_second;
}

Cells by_throughput(Cells cells) {
  std::erase_if(
      cells, [](const CellResult* cell) { return !is_comparable(*cell) || cell->is_emulated(); });
  std::ranges::sort(cells, std::greater(), [](const CellResult* cell) {
    return std::pair(cell->verified, throughput_of(*cell));
  });
  return cells;
}

} // namespace bh::host
