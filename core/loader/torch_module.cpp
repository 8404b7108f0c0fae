#include "loader/torch_module.hpp"

#include "base/checksum.hpp"
#include "base/files.hpp"
#include "base/shipped.hpp"
#include "graph/checkpoint_file.hpp"

#include <bench_host/folders.hpp>
#include <bench_host/interpreter.hpp>
#include <bench_host/process.hpp>

#include <fmt/format.h>
#include <sys/file.h>

namespace bh::host {
namespace {

namespace fs = std::filesystem;

/// A new folder, which is removed with all in it unless it has been renamed.
class ScratchFolder {
public:
  explicit ScratchFolder(const fs::path& parent) : path_(parent / "XXXXXX") {
    std::error_code ignored;
    fs::create_directories(parent, ignored);
    if (mkdtemp(path_.data()) == nullptr) {
      throw InputError(fmt::format("cannot export a module to {}: {}. Set XDG_CACHE_HOME.",
                                   parent.string(), std::strerror(errno)));
    }
  }
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder() {
    std::error_code ignored;
    fs::remove_all(path_, ignored);
  }

  fs::path path() const { return path_; }
  /// If another process was first, its folder stays.
  void publish_as(const fs::path& name) const {
    std::error_code taken;
    fs::rename(path_, name, taken);
  }

private:
  std::string path_;
};

/// Returns the descriptor that holds the lock, or -1 if a run has the folder.
int lock_exports(const fs::path& folder) {
  const int descriptor = open((folder / "lock").c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600);
  if (descriptor >= 0 && flock(descriptor, LOCK_EX | LOCK_NB) != 0) {
    close(descriptor);
    return -1;
  }
  return descriptor;
}

/// Those of runs that were killed. A young folder may be about to be locked.
void remove_abandoned_exports(const fs::path& parent) {
  const auto young = fs::file_time_type::clock::now() - std::chrono::minutes(1);
  std::error_code ignored;
  for (const fs::path& folder : fs::directory_iterator(parent, ignored)) {
    if (const int lock = fs::last_write_time(folder, ignored) < young ? lock_exports(folder) : -1;
        lock >= 0) {
      fs::remove_all(folder, ignored);
      close(lock);
    }
  }
}

/// module_source.Request.
std::string python_request(const ImportRequest& request) {
  std::vector<std::vector<std::int64_t>> shapes = request.shapes;
  for (std::vector<std::int64_t>& shape : shapes) {
    std::fill_n(shape.begin(), shape.empty() ? 0 : 1, 0); // The batch does not matter.
  }
  return fmt::format(
      R"({{"name":{},"arguments":{},"training":{},"input":{},"classes":{},"shapes":{}}})",
      write_json(request.module->name), request.module->arguments, request.training,
      write_json(request.input), request.classes, write_json(shapes));
}

fs::path place_of_export(const ImportRequest& request) {
  const TorchModule& source = request.module.value();
  return fs::path(source.exports) /
         Checksum().add(request.file).add(source.python).add(python_request(request)).text();
}

void run_exporter(const ImportRequest& request, const fs::path& place) {
  const TorchModule& source = request.module.value();
  const std::string interpreter = python::interpreter_of(source.python);
  const ScratchFolder draft(source.exports);
  if (isatty(STDERR_FILENO) != 0) {
    fmt::print(stderr, "Importing a PyTorch module...\n");
  }
  const ExitStatus status =
      Process({interpreter, shipped_plugin_folder() / "torch_export/export_module.py", draft.path(),
               request.file, python_request(request)},
              {.files = {{STDOUT_FILENO, STDERR_FILENO}}})
          .wait();
  if (!status.ok() || !fs::exists(draft.path() / "about.json")) {
    const std::string reason = file_text(draft.path() / "error.txt");
    Location(source.name)
        .fail(!reason.empty() ? reason
                              : fmt::format("{} {}. BENCH_HOST_PYTHON names the Python to use.",
                                            interpreter, status.text()));
  }
  draft.publish_as(place);
}

/// A copy of the export, with those of the file's tensors that fit. The importer then also has them
/// in what the graph computes from its weights. Whether all of them fit is checked later.
void copy_with_weights(const ModuleExport& plain, const fs::path& weights, const fs::path& place) {
  StateDict dict;
  plain.complete(dict);
  const CheckpointFile given(weights, dict);
  const ScratchFolder draft(plain.folder);
  for (const fs::path& file : {plain.folder / "model.onnx", plain.state_file()}) {
    fs::copy_file(file, draft.path() / file.filename());
  }
  const SafetensorsFile state(draft.path() / plain.state_file().filename());
  for (const auto& [name, entry] : state.entries()) {
    const std::optional<StoredTensor> tensor = given.find(dict.first_name(name));
    if (tensor && tensor->dtype == entry.dtype) {
      state.overwrite(name, tensor->bytes);
    } else if (tensor && tensor->is_real() && entry.dtype == "F32") {
      state.overwrite(name, StoredTensor::of("F32", {}, tensor->floats()).bytes);
    } else if (tensor && !counts_batches(name)) {
      Location(weights).fail(
          fmt::format("{} is of the type {}, not {}.", name, tensor->dtype, entry.dtype));
    }
  }
  draft.publish_as(place);
}

} // namespace

bool names_module(const std::string& name) {
  return name.starts_with("timm:") || name.starts_with("torchvision:") || name.ends_with(".py") ||
         fs::path(name).filename().string().find(".py:") != std::string::npos;
}

fs::path exports_folder() {
  const fs::path cache = cache_folder("exports");
  static const ScratchFolder own(cache.empty() ? fs::temp_directory_path() : cache);
  [[maybe_unused]] static const int lock = [&] { // Held until the process ends.
    remove_abandoned_exports(cache);
    return lock_exports(own.path());
  }();
  return own.path();
}

void ModuleExport::complete(StateDict& dict) const {
  const SafetensorsFile state(state_file());
  std::erase_if(dict.shapes, [&](const auto& one) { return !state.entries().contains(one.first); });
  for (const auto& [name, entry] : state.entries()) {
    dict.shapes.emplace(name, entry.shape);
  }
  dict.tied = tied;
}

ModuleExport export_module(const ImportRequest& request) {
  const fs::path place = place_of_export(request);
  if (!fs::exists(place)) {
    run_exporter(request, place);
  }
  auto exported = read_message<ModuleExport>(file_text(place / "about.json"));
  exported.folder = place;
  if (const std::string& weights = request.module->weights; !weights.empty()) {
    const fs::path copy = place / Checksum().add(weights).text();
    if (!fs::exists(copy)) {
      copy_with_weights(exported, weights, copy);
    }
    exported.folder = copy;
  }
  return exported;
}

void share_export(const ImportRequest& request, const ImportRequest& equivalent) {
  std::error_code taken;
  fs::create_directory_symlink(place_of_export(request), place_of_export(equivalent), taken);
}

} // namespace bh::host
