#include "report/files.hpp"

#include "base/files.hpp"

namespace bh::host {

void write_reports(const Overview& overview, const std::filesystem::path& folder, bool gbench) {
  replace_file(folder / "report.html", render_html(overview));
  replace_file(folder / "report.md", render_markdown(overview));
  replace_file(folder / "results.csv", render_csv(overview));
  replace_file(folder / "chart.svg", render_chart(overview));
  if (gbench) {
    replace_file(folder / "gbench.json", render_gbench(overview));
  }
}

} // namespace bh::host
