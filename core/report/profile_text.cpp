#include "report/profile_text.hpp"

#include "base/json.hpp"
#include "report/text.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace bh::host {
namespace {

constexpr std::size_t summary_rows = 8;

std::string duration(double ms) {
  return ms >= 1 ? rounded(ms) + "ms" : fmt::format("{:.1f}us", 1000 * ms);
}

std::string share_text(double share) { return fmt::format("{:.1f}%", 100 * share); }

class ProfileText {
public:
  ProfileText(const Json& profile, Detail detail)
      : profile_(profile), whole_(detail == Detail::whole) {}

  std::string kernels() const {
    if (!profile_.contains("kernels")) {
      const std::string reason = profile_.value("no_kernels_because", "");
      return reason.empty() ? "" : wrapped("No kernel table: " + reason) + '\n';
    }
    std::vector<Row> rows{{"Time %", "Time", "Calls", "Avg", "Min", "Max", "Name"}};
    for (const Json& row : profile_["kernels"]) {
      const bool idle = !row.contains("calls");
      const auto time = [&](const char* key) {
        return row.contains(key) ? duration(row[key]) : "";
      };
      if (whole_ || idle || rows.size() <= summary_rows) {
        rows.push_back({share_text(row["share"]), time("time_ms"), idle ? "" : calls(row),
                        time("avg_ms"), time("min_ms"), time("max_ms"), cut(row["name"], 48)});
      }
    }
    const auto lost = profile_["lost_records"].get<std::uint64_t>();
    return columns(rows, 0, 1) +
           fmt::format("{} of kernel time maps to a layer or a phase.{}\n\n",
                       share_text(profile_["attributed_share"]),
                       lost > 0 ? fmt::format(" {} records were LOST.", lost) : "");
  }

  std::string ops() const {
    std::vector<Row> rows{cost_titles()};
    rows[0].emplace_back("Op");
    for (const Json& row : profile_["ops"]) {
      if (whole_ || rows.size() <= summary_rows) {
        rows.emplace_back(cost_cells(row)).push_back(cut(row["ops"], 36));
      }
    }
    return columns(rows, 0, 1) + '\n';
  }

  std::string layers() const {
    std::vector<Row> rows{cost_titles()};
    const Row titles =
        whole_ ? Row{"Layer", "Op", "Shapes", "Tensor cores", "Engine", "Kernels"} : Row{"Layer"};
    rows[0].insert(rows[0].end(), titles.begin(), titles.end());
    for (const Json& row : profile_["layers"]) {
      if (!whole_ && rows.size() > summary_rows) {
        break;
      }
      const std::string layer = row["layer"];
      const std::string ops = row["ops"];
      const Row texts =
          whole_ ? Row{layer,         ops,
                       row["shapes"], row["tensor_cores"] ? "yes" : "no",
                       row["engine"], fmt::format("{}", fmt::join(row["kernels"].get<Row>(), "; "))}
                 : Row{cut(layer == ops ? layer : fmt::format("{} {}", layer, ops), 36)};
      Row& cells = rows.emplace_back(cost_cells(row));
      cells.insert(cells.end(), texts.begin(), texts.end());
    }
    return columns(rows, 0, titles.size());
  }

private:
  static Row cost_titles() { return {"Time %", "Device", "Host", "Calls", "TFLOP/s", "GB/s"}; }
  static std::string calls(const Json& row) {
    return fmt::format("{:g}", row["calls"].get<double>());
  }

  Row cost_cells(const Json& row) const {
    const auto rate = [&](const std::string& key, double unit) {
      const double per_second = row[key].get<double>() / row["device_ms"].get<double>() * 1000;
      const double ceiling = profile_["ceilings"][key + "_per_second"];
      const double percent = std::round(100 * per_second / ceiling);
      return per_second > 0 && std::isfinite(per_second)
                 ? fmt::format("{} {:>4}", rounded(per_second / unit),
                               percent > 100 ? "-" : fmt::format("{:.0f}%", percent))
                 : "";
    };
    return {share_text(row["share"]), duration(row["device_ms"]),
            duration(row["host_ms"]), calls(row),
            rate("flops", 1e12),      rate("bytes", 1e9)};
  }

  std::string cut(const std::string& text, std::size_t width) const {
    return whole_ ? text : shortened(text, width);
  }

  const Json& profile_;
  bool whole_;
};

} // namespace

std::string render_profile(const Json& cell, Detail detail) {
  const Json& profile = cell["profile"];
  const ProfileText text(profile, detail);
  return fmt::format(
      "{}Times are per step. Rates are also a share of this device's {} TFLOP/s and {} "
      "GB/s.\n\n{}{}{}{}",
      wrapped("Profile of " + cell["id"].get<std::string>()),
      rounded(profile["ceilings"]["flops_per_second"].get<double>() / 1e12),
      rounded(profile["ceilings"]["bytes_per_second"].get<double>() / 1e9), text.kernels(),
      text.ops(), text.layers(),
      detail == Detail::whole ? ""
                              : wrapped(fmt::format("All rows: {}. For Perfetto: {}.",
                                                    profile["text"].get<std::string>(),
                                                    profile["trace"].get<std::string>())));
}

} // namespace bh::host
