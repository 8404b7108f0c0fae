#include "common/python/framework.hpp"

#include "common/device_table.hpp"
#include "common/python/data_request.hpp"
#include "common/python/transfers.hpp"

#include <bench_host/graph.hpp>
#include <bench_host/input_pipeline.hpp>
#include <bench_host/plugin.hpp>

#include <numeric>
#include <utility>

namespace bh::python {
namespace {

Json graph_json(const Graph& graph) {
  Json json;
  for (const Tensor& tensor : graph.tensors) {
    json["shapes"].push_back({tensor.shape.n, tensor.shape.c, tensor.shape.h, tensor.shape.w});
    json["kinds"].push_back(tensor.kind);
  }
  for (const Node& node : graph.nodes) {
    json["nodes"].push_back({{"layer", node.layer},
                             {"op", node.op},
                             {"inputs", node.inputs},
                             {"output", node.outputs[0]},
                             {"attributes", node.attributes}});
  }
  return json;
}

/// How images are drawn, or null if there are none.
Json images_json(const bh_batch_request& train) {
  if (train.images == nullptr) {
    return nullptr;
  }
  return {{"augment", train.crop_padding > 0 || (train.flags & BH_BATCH_FLIP) != 0},
          {"border", train.crop_padding},
          {"mean", std::vector(train.mean, train.mean + train.dims[1])},
          {"deviation", std::vector(train.deviation, train.deviation + train.dims[1])}};
}

/// A split's images and their labels, if it has any, and then its columns.
void add_split(const bh_batch_request& request, std::span<const bh_view> columns,
               std::vector<Bytes>& arrays) {
  if (request.images != nullptr) {
    const auto count = static_cast<std::size_t>(request.image_count);
    arrays.push_back(std::as_bytes(
        std::span(request.images, count * request.dims[1] * request.dims[2] * request.dims[3])));
    arrays.push_back(std::as_bytes(std::span(request.labels, count)));
  }
  for (const bh_view& column : columns) {
    arrays.emplace_back(static_cast<const std::byte*>(column.data),
                        column.dims[0] * column.strides[0] * bh_dtype_bytes(column.dtype));
  }
}

/// An earlier host gives no list.
std::vector<std::int32_t> tensor_list(const std::int32_t* tensors, std::uint64_t count,
                                      std::int64_t only) {
  return count > 0 ? std::vector(tensors, tensors + count)
                   : std::vector{static_cast<std::int32_t>(only)};
}

// JSON has no numbers that are not finite, so those travel as the texts "inf", "-inf" and "nan".
Json json_of(double real) { return std::isfinite(real) ? Json(real) : Json(std::to_string(real)); }

double real_of(const Json& number) {
  return number.is_number() ? number.get<double>() : std::stod(number.get<std::string>());
}

class Framework {
public:
  Framework(const Package& package, const std::string& environment, const Json& opening)
      : python_(package, environment, window_.file()), transfers_(python_, window_),
        about_(python_.ask(opening)) {}

  void describe(const bh_property_sink* sink) { send_properties(about_, sink); }

  void prepare(const bh_framework_input* input) { data_ = DataRequest(read_descriptor(input)); }

  void waited(double* ms, std::int64_t* batches) { std::tie(*ms, *batches) = waited_; }

  void load(const bh_framework_job* given, std::uint32_t* flags) {
    const bh_framework_job job = read_descriptor(given);
    const Graph graph = read_graph(job.graph);
    requests_ = {read_descriptor(job.train), read_descriptor(job.test)};
    std::vector<Bytes> arrays;
    add_split(requests_[0], {job.train_columns, job.column_count}, arrays);
    add_split(requests_[1], {job.test_columns, job.column_count}, arrays);
    Json columns = Json::array();
    for (const bh_view& column : std::span(job.train_columns, job.column_count)) {
      columns.push_back({{"shape", {column.dims[1], column.dims[2], column.dims[3]}},
                         {"whole", column.dtype == BH_I32}});
    }
    Properties settings = job.recipe != nullptr ? Options(job.recipe).all() : Properties();
    settings.merge(Properties(Options(job.settings).all()));
    Json request{{"do", "load"},
                 {"graph", graph_json(graph)},
                 {"inputs", tensor_list(job.inputs, job.input_count, 0)},
                 {"outputs", tensor_list(job.outputs, job.output_count, job.output)},
                 {"settings", settings},
                 {"deterministic", (job.flags & BH_DETERMINISTIC) != 0},
                 {"images", images_json(requests_[0])},
                 {"columns", columns}};
    data_.add_to(request, arrays);
    const Json answer = python_.ask(request, arrays);
    *flags = (answer["replays"] == true ? BH_PLAN_REPLAYABLE : 0) |
             (answer["emulated"] == true ? BH_PLAN_EMULATED : 0);
    memory_ = {answer["held"], answer["peak"]};
    transfers_.open(graph, answer["variables"]);
  }

  void write(std::int32_t tensor, const float* values) { transfers_.write(tensor, values); }

  void read(std::int32_t tensor, std::int32_t what, float* values) {
    transfers_.read(tensor, what == BH_READ_GRADIENT, values);
  }

  void restart() {
    transfers_.synchronize();
    python_.ask({{"do", "restart"}});
  }

  void memory_use(bh_memory_use* use) { *use = memory_; }

  void run(bh_burst* burst) {
    transfers_.synchronize();
    const std::vector batches(burst->batches, burst->batches + burst->batch_count);
    std::vector counts(burst->counts, burst->counts + burst->count);
    counts.insert(counts.begin(), burst->lead_in);
    const std::int64_t per_step = std::reduce(batches.begin(), batches.end());
    bh_step_state state = burst->states[0];
    // Drawing is not timed, and takes longer than a small model's steps. The host times the same
    // burst again to tell that from steps that are under-reported, so Python keeps the last
    // samples.
    const std::int64_t steps = std::reduce(counts.begin(), counts.end());
    // A stream reads one step ahead, also into the next burst.
    const std::int64_t total =
        per_step * (steps + (data_.streams() && burst->evaluate == 0 ? 1 : 0));
    const std::tuple wanted(burst->evaluate != 0, state.cursor, total);
    const auto samples = draw(burst->evaluate != 0, state.cursor,
                              std::exchange(drawn_, wanted) != wanted ? total : 0);
    const Json answer = python_.ask({{"do", "run"},
                                     {"evaluate", burst->evaluate != 0},
                                     {"batches", batches},
                                     {"counts", counts},
                                     {"learning_rate", json_of(state.learning_rate)},
                                     {"loss_scale", json_of(state.loss_scale)},
                                     {"clean_streak", state.clean_streak},
                                     {"step", state.updates + state.skipped}},
                                    {std::as_bytes(std::span(samples))});
    for (std::size_t i = 0; i < counts.size(); ++i) {
      advance(state, answer["intervals"][i], counts[i], per_step);
      burst->states[i] = state;
    }
    std::ranges::copy(answer["ms"].get<std::vector<double>>(), burst->ms);
    burst->enqueue_ms = answer["enqueue_ms"];
    burst->wall_ms = answer["wall_ms"];
    if (answer.contains("input_wait_ms")) {
      waited_.first += answer["input_wait_ms"].get<double>();
      waited_.second += steps * std::ssize(batches);
    }
  }

private:
  /// Position, image, shifts and mirroring of each sample.
  std::vector<std::array<std::int64_t, 5>> draw(bool tests, std::uint64_t first,
                                                std::int64_t count) const {
    std::vector<std::array<std::int64_t, 5>> samples;
    for (std::uint64_t position = first; position < first + count; ++position) {
      const Sample sample = tests ? draw_sample(requests_[1], position)
                                  : draw_sample(requests_[0], position, data_.augmentation());
      samples.push_back({static_cast<std::int64_t>(position), sample.image, sample.shift_y,
                         sample.shift_x, sample.mirrored ? 1 : 0});
    }
    return samples;
  }

  static void advance(bh_step_state& state, const Json& stretch, std::int64_t steps,
                      std::int64_t per_step) {
    const auto skipped = stretch["skipped"].get<std::uint64_t>();
    const auto updates = stretch["updates"].get<std::uint64_t>();
    const auto scale = static_cast<float>(real_of(stretch["loss_scale"]));
    // Only at its floor does a skipped step leave a finite scale as it is.
    const bool at_floor = scale == state.loss_scale && std::isfinite(scale);
    state.floor_streak = updates > 0 ? 0 : state.floor_streak + (at_floor ? skipped : 0);
    state.loss_scale = scale;
    state.clean_streak = stretch["clean_streak"];
    state.skipped += skipped;
    state.updates += updates;
    state.cursor += steps * per_step;
    state.loss_sum += real_of(stretch["loss_sum"]);
    state.correct += stretch["correct"].get<std::uint64_t>();
  }

  SharedWindow window_;
  Python python_;
  Transfers transfers_;
  Properties about_;
  std::array<bh_batch_request, 2> requests_{}; // For training and for testing. Their data is gone.
  DataRequest data_;
  std::pair<double, std::int64_t> waited_{}; // For input: milliseconds, and batches.
  bh_memory_use memory_{};
  std::tuple<bool, std::uint64_t, std::int64_t> drawn_{}; // The last samples' set, start and count.
};

} // namespace

const bh_framework_input_table input_table{Entry<&Framework::prepare>::checked,
                                           Entry<&Framework::waited>::unchecked};

void* open_framework(const Package& package, const std::string& environment, Json arguments) {
  arguments["do"] = "open";
  return new Framework(package, environment, arguments);
}

bh_framework_table framework_table(decltype(bh_framework_table::probe) probe,
                                   decltype(bh_framework_table::create) create) noexcept {
  return {.probe = probe,
          .create = create,
          .destroy = [](void* self) { delete static_cast<Framework*>(self); },
          .describe = Entry<&Framework::describe>::unchecked,
          .load = Entry<&Framework::load>::checked,
          .write = Entry<&Framework::write>::checked,
          .read = Entry<&Framework::read>::checked,
          .restart = Entry<&Framework::restart>::checked,
          .run = Entry<&Framework::run>::checked,
          .memory_use = Entry<&Framework::memory_use>::unchecked};
}

} // namespace bh::python
