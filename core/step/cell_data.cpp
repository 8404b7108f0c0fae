#include "data/known_sets.hpp"
#include "data/synthetic.hpp"
#include "data/user_sets.hpp"
#include "step/workload.hpp"

namespace bh::host {
namespace {

Dataset read_cell_data(const Cell& cell) {
  if (cell.prepared_data.empty() && !cell.data_path.empty()) {
    return read_dataset(*known_set(cell.settings.data.name), cell.data_path);
  }
  const Workload workload = workload_of(cell.settings);
  const Network network = workload.network(workload.input.n);
  if (cell.data_path.empty()) {
    return make_synthetic(network, workload.classes);
  }
  Dataset data = open_set(cell.prepared_data);
  for (Split* split : {&data.train, &data.test}) {
    split->columns.resize(fed_tensors(network).size()); // Without a loss, it takes no labels.
  }
  return data;
}

} // namespace

Dataset load_dataset(const Cell& cell) {
  Dataset data = read_cell_data(cell);
  const SetOptions& given = cell.settings.data.options;
  for (std::size_t c = 0; c < data.mean.size() && !given.mean.empty(); ++c) {
    data.mean[c] = given.mean[c % given.mean.size()];
    data.deviation[c] = given.deviation[c % given.deviation.size()];
  }
  return data;
}

} // namespace bh::host
