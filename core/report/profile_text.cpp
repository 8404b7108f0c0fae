#include "report/profile_text.hpp"

#include "report/text.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace bh::host {
namespace {

constexpr std::size_t summary_rows = 8;

std::string duration(double ms) {
  return ms >= 1 ? rounded(ms) + "ms" : fmt::format("{:.1f}us", 1000 * ms);
}

class ProfileText {
public:
  ProfileText(const Profile& profile, Detail detail)
      : profile_(profile), whole_(detail == Detail::whole) {}

  std::string kernels() const {
    if (profile_.kernels.empty()) {
      const std::string& reason = profile_.no_kernels_because;
      return reason.empty() ? "" : wrapped("No kernel table: " + reason) + '\n';
    }
    const auto time = [](std::optional<double> ms) { return ms ? duration(*ms) : ""; };
    std::vector<Row> rows{{"Time %", "Time", "Calls", "Avg", "Min", "Max", "Name"}};
    for (const KernelRow& row : profile_.kernels) {
      if (whole_ || !row.calls || rows.size() <= summary_rows) {
        rows.push_back({share_text(row.share), time(row.time_ms),
                        row.calls ? calls(*row.calls) : "", time(row.avg_ms), time(row.min_ms),
                        time(row.max_ms), cut(row.name, 48)});
      }
    }
    const std::uint64_t lost = profile_.lost_records.value();
    return columns(rows, 0, 1) +
           fmt::format("{} of kernel time maps to a layer or a phase.{}\n\n",
                       share_text(profile_.attributed_share.value()),
                       lost > 0 ? fmt::format(" {} records were LOST.", lost) : "");
  }

  std::string ops() const {
    std::vector<Row> rows{cost_titles()};
    rows[0].emplace_back("Op");
    for (const OpRow& row : profile_.ops) {
      if (whole_ || rows.size() <= summary_rows) {
        rows.emplace_back(cost_cells(row)).push_back(cut(row.ops, 36));
      }
    }
    return columns(rows, 0, 1) + '\n';
  }

  std::string layers() const {
    std::vector<Row> rows{cost_titles()};
    const Row titles =
        whole_ ? Row{"Layer", "Op", "Shapes", "Tensor cores", "Engine", "Kernels"} : Row{"Layer"};
    rows[0].insert(rows[0].end(), titles.begin(), titles.end());
    for (const LayerRow& row : profile_.layers) {
      if (!whole_ && rows.size() > summary_rows) {
        break;
      }
      const Row texts =
          whole_ ? Row{row.layer,  row.ops,
                       row.shapes, row.tensor_cores ? "yes" : "no",
                       row.engine, fmt::format("{}", fmt::join(row.kernels, "; "))}
                 : Row{cut(row.layer == row.ops ? row.layer : row.layer + " " + row.ops, 36)};
      Row& cells = rows.emplace_back(cost_cells(row));
      cells.insert(cells.end(), texts.begin(), texts.end());
    }
    return columns(rows, 0, titles.size());
  }

private:
  static Row cost_titles() { return {"Time %", "Device", "Host", "Calls", "TFLOP/s", "GB/s"}; }
  static std::string calls(double count) { return fmt::format("{:g}", count); }

  Row cost_cells(const OpRow& row) const {
    const auto rate = [&](double amount, double ceiling, double unit) {
      const double per_second = amount / row.device_ms * 1000;
      const double percent = std::round(100 * per_second / ceiling);
      return per_second > 0 && std::isfinite(per_second)
                 ? fmt::format("{} {:>4}", rounded(per_second / unit),
                               percent > 100 ? "-" : fmt::format("{:.0f}%", percent))
                 : "";
    };
    return {share_text(row.share),
            duration(row.device_ms),
            duration(row.host_ms),
            calls(row.calls),
            rate(row.flops, profile_.ceilings.flops_per_second, 1e12),
            rate(row.bytes, profile_.ceilings.bytes_per_second, 1e9)};
  }

  std::string cut(const std::string& text, std::size_t width) const {
    return whole_ ? text : shortened(text, width);
  }

  const Profile& profile_;
  bool whole_;
};

} // namespace

std::string render_profile(const CellResult& cell, Detail detail) {
  const Profile& profile = cell.profile.value();
  const ProfileText text(profile, detail);
  return fmt::format(
      "{}Times are per step. Rates are also a share of this device's {} TFLOP/s and {} "
      "GB/s.\n\n{}{}{}{}",
      wrapped("Profile of " + cell.id), rounded(profile.ceilings.flops_per_second / 1e12),
      rounded(profile.ceilings.bytes_per_second / 1e9), text.kernels(), text.ops(), text.layers(),
      detail == Detail::whole
          ? ""
          : wrapped(fmt::format("All rows: {}. For Perfetto: {}.", profile.text, profile.trace)));
}

} // namespace bh::host
